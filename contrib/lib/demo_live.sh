#!/usr/bin/env bash
# Shows each rail's traffic while cables are pulled under mpi_check. Run it inside 'testnet run'.
# It only ever adds lines, so it reads the same on a terminal and in a pipe.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/job.sh"

readonly rails=(rail0 rail1) rate_mbit=800 bar_width=20
readonly full_bar=$((2 * rate_mbit / 8)) # MB/s, both directions
bold="" plain=""
if [[ -t 1 && -z ${NO_COLOR-} ]]; then
  bold=$'\e[1m' plain=$'\e[0m'
fi

say() { echo "$bold>>> $*$plain"; }

give_up() {
  grep -av '^progress' "$job_log" >&2
  die "$1"
}

print_bar() { # RAIL MB_PER_SECOND
  local bar
  printf -v bar '%*s' $((($2 * bar_width + full_bar - 1) / full_bar)) ""
  printf '%s |%-*.*s|%4d MB/s  ' "$1" "$bar_width" "$bar_width" "${bar// /#}" "$2"
}

shown=0 # the mark up to which the library's messages have been shown
show_library_messages() {
  local mark
  mark=$(log_mark)
  awk -v from="$shown" -v to="$mark" \
    'NR > from && NR <= to && sub(/.*ucxft /, "    ucxft ") && / host=h0 /' "$job_log"
  shown=$mark
}

show_traffic() { # LINES
  local line rail started
  local -A before
  for ((line = 0; line < $1; line++)); do
    started=$(now_ms)
    for rail in "${rails[@]}"; do
      before[$rail]=$(rail_bytes "$rail")
    done
    sleep 0.4
    job_is_running || give_up "the job ended early"
    show_library_messages
    for rail in "${rails[@]}"; do
      print_bar "$rail" $((($(rail_bytes "$rail") - before[$rail]) / ($(now_ms) - started) / 1000))
    done
    echo "$(log_lines '^progress' | tail -n 1 | field messages) messages right"
  done
}

show_fault() { # KIND RAIL STORY
  local mark
  mark=$(log_mark)
  say "$3"
  testnet fault "$1" h0 "$2"
  show_traffic 3
  await 10 log_has_at_least 2 '^progress' "$(log_mark)" || give_up "the job hangs"
  say "The job's longest pause was $(longest_pause "$mark") ms. Repairing $2."
  testnet heal h0 "$2"
  show_traffic 4
}

# With no limit the processor sets the speed, and one rail carries as much as two.
for rail in "${rails[@]}"; do
  testnet rate "$rail" "${rate_mbit}mbit"
done
start_check ucxft tcp 2
await 30 log_has '^progress' || give_up "the job did not start"
all_ranks_use ucxft 2 || give_up "the job does not run on ucxft"

say "Both rails are healthy, at $rate_mbit Mbit/s each way."
show_traffic 3
show_fault down rail0 "Pulling the cable of rail0."
show_fault silent rail1 "The switch drops all packets of rail1, and the link stays up."

stop_check
await 30 job_has_ended || give_up "the job does not end"
job_passed || give_up "the job failed"
say "$(log_lines '^PASSED')"
