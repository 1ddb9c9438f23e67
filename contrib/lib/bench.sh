#!/usr/bin/env bash
# Compares ucxft with stock UCX. Run it inside 'testnet run'.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/job.sh"

rounds=5 seconds=0.25 programs=mpi,perftest setups=one_tcp_rail,shm only=.
while (($#)); do
  case $1 in
    --rounds) need_count "$1" "${2-}" && rounds=$2 ;;
    --seconds) seconds=${2:?--seconds takes the time for each MPI measurement} ;;
    --programs) programs=${2:?--programs takes a list} ;;
    --setups) setups=${2:?--setups takes a list} ;;
    --only) only=${2:?--only takes a pattern for the tests of ucx_perftest} ;;
    *) die "unknown option '$1'" ;;
  esac
  shift 2
done

# Each prints "result NAME BYTES VALUE UNIT" lines.
measure_mpi() { # STACK SETUP
  local placement=()
  [[ $2 != shm ]] || placement=(--host h0:2)
  run_job "$1" "$2" 2 "${placement[@]}" --timeout 600 "$UCXFT_BUILD/bin/mpi_bench" \
    --seconds "$seconds" >"$job_log" 2>&1 && all_ranks_use "$1" 2 && log_lines '^result '
}

measure_perftest() { # STACK SETUP
  : >"$job_log"
  perftest_batch "$2" | grep -E -- "$only" >"$job_dir/batch"
  run_perftest "$1" "$2" "$job_dir/batch" | tr : ' ' | awk '{
    if ($1 ~ /_lat$|get|fadd|swap/) print "result", $1, $2, 1e6 / $3, "us"
    else if ($2 <= 8) print "result", $1, $2, $3 / 1e3, "k/s"
    else print "result", $1, $2, $3 * $2 / 1e6, "MB/s" }'
}

# Enough iterations for a tenth of a second or more.
perftest_batch() { # SETUP
  local test size scale=1
  [[ $1 != shm ]] || scale=10
  for test in ucp_{add,fadd,swap,cswap} {tag_sync,ucp_put,stream,ucp_am}_{lat,bw} ucp_get; do
    for size in 8 20011 1048576; do
      local count=$((scale * 10000 / (1 + size / 8192) + 300))
      [[ $size != 8 || ! $test =~ _(bw|add)$ ]] || count=$((scale * count * 8))
      echo "$test:$size -t $test -s $size -n $count -w $((count / 10))"
      [[ $test != *add && $test != *swap ]] || break
    done
  done
}

statistics() { grep "^result $2 $3 " "$job_dir/$1" | cut -d ' ' -f 4 | median_min_max; } # STACK NAME BYTES

print_row() { # NAME BYTES UNIT
  echo "$* $(statistics stock "$1" "$2") $(statistics ucxft "$1" "$2")" | awk '
    function cell(median, low, high,  n) {
      n = median < 1 ? "%.3f" : median < 100 ? "%.1f" : "%.0f"
      return sprintf("%7s %-15s", sprintf(n, median), sprintf("(" n "-" n ")", low, high))
    }
    { printf "%-12s %9d %-4s %s %s %6.2fx\n", $1, $2, $3, cell($4, $5, $6), cell($7, $8, $9),
        $3 == "us" ? $4 / $7 : $7 / $4 }'
}

compare() { # PROGRAM SETUP
  local round stack stacks=(stock ucxft) name bytes unit
  declare -F "measure_$1" >/dev/null || die "no program named '$1': use mpi or perftest"
  rm -f "$job_dir"/{stock,ucxft}
  # A machine's speed drifts, so the two take turns, and turns at going first.
  for ((round = 1; round <= rounds; round++)); do
    for stack in "${stacks[round % 2]}" "${stacks[1 - round % 2]}"; do
      "measure_$1" "$stack" "$2" >"$job_dir/round" || die "$1 did not run on $stack: $(<"$job_log")"
      cat "$job_dir/round" >>"$job_dir/$stack"
    done
  done
  printf '\n%s, %s, %d cores. Median (lowest-highest) of %d rounds.\n' "$1" "$2" "$(nproc)" "$rounds"
  printf '%-12s %9s %-4s %-23s %-23s %s\n' "" bytes unit "  stock UCX" "  ucxft" speed-up
  while read -r _ name bytes _ unit; do
    print_row "$name" "$bytes" "$unit"
  done <"$job_dir/round"
}

for setup in ${setups//,/ }; do
  for program in ${programs//,/ }; do
    compare "$program" "$setup"
  done
done
