#!/usr/bin/env bash
# Compares ucxft with stock UCX on one TCP rail. Run it inside 'testnet run'.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/job.sh"

rounds=5 seconds=0.25
while (($#)); do
  case $1 in
    --rounds) need_count "$1" "${2-}" && rounds=$2 ;;
    --seconds) seconds=${2:?--seconds takes the time for each measurement} ;;
    *) die "unknown option '$1'" ;;
  esac
  shift 2
done

measure() { # STACK
  if ! run_job "$1" one_tcp_rail 2 --timeout 600 "$UCXFT_BUILD/bin/mpi_bench" --seconds "$seconds" \
    >"$job_log" 2>&1 || ! all_ranks_use "$1" 2; then
    cat "$job_log" >&2
    die "mpi_bench did not run on $1"
  fi
  log_lines '^result ' >>"$job_dir/$1"
}

statistics() { grep "^result $2 $3 " "$job_dir/$1" | cut -d ' ' -f 4 | median_min_max; } # STACK NAME BYTES

print_row() { # NAME BYTES UNIT
  echo "$* $(statistics stock "$1" "$2") $(statistics ucxft "$1" "$2")" | awk '
    function cell(median, low, high,  n) {
      n = median < 100 ? "%.1f" : "%.0f"
      return sprintf("%7s %-15s", sprintf(n, median), sprintf("(" n "-" n ")", low, high))
    }
    { printf "%-12s %9d %-4s %s %s %6.2fx\n", $1, $2, $3, cell($4, $5, $6), cell($7, $8, $9),
        $3 == "us" ? $4 / $7 : $7 / $4 }'
}

# A machine's speed drifts, so the two take turns, and turns at going first.
stacks=(stock ucxft)
for ((round = 1; round <= rounds; round++)); do
  echo "Round $round of $rounds" >&2
  measure "${stacks[round % 2]}"
  measure "${stacks[1 - round % 2]}"
done

echo "Open MPI, two hosts, one TCP rail, $(nproc) cores. Median (lowest-highest) of $rounds rounds."
printf '%-12s %9s %-4s %-23s %-23s %s\n' "" bytes unit "  stock UCX" "  ucxft" speed-up
log_lines '^result ' | while read -r _ name bytes _ unit; do
  print_row "$name" "$bytes" "$unit"
done
