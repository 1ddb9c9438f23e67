#!/usr/bin/env bash
# Every UCP test of UCX's own ucx_perftest finishes while one rail after the other is cut.
# Usage: perftest_test.sh SETUP [ITERATIONS]
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/../../contrib/lib/job.sh"

setup=${1:?expected a set-up}
batch=$job_dir/batch

write_batch() { # ITERATIONS
  local test
  for test in ucp_{add,fadd,swap,cswap}; do
    echo "$test -t $test -n $1 -w 2"
  done
  for test in {tag,tag_sync,ucp_put,stream,ucp_am}_{lat,bw} ucp_get; do
    echo "$test.small -t $test -n $1 -w 2"
    echo "$test.large -t $test -n $(($1 / 10)) -w 1 -s 500000"
  done
}

cut_rails_in_turn
# The cuts may fall between the tests, which then get longer.
for ((try = 0, iterations = ${2-50}; try < 6; try++, iterations *= 4)); do
  write_batch "$iterations" >"$batch"
  run_perftest ucxft "$setup" "$batch" >"$job_dir/results" || break
  cut -d ' ' -f 1 "$batch" | diff - <(cut -d ' ' -f 1 "$job_dir/results") || break
  if log_has 'ucxft failover: .* replayed=[1-9]'; then
    echo "$(wc -l <"$batch") tests passed; $(log_lines 'ucxft failover:' | wc -l) failovers"
    exit
  fi
done
cat "$job_log"
die "ucx_perftest did not finish every test through a failover"
