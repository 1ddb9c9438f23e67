#!/usr/bin/env bash
# Every UCP test of UCX's own ucx_perftest finishes while one rail after the other is cut.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/../../contrib/lib/job.sh"

setup=${1:?expected a set-up}
batch=$job_dir/batch

for test in ucp_{add,fadd,swap,cswap}; do
  echo "$test -t $test -n 50 -w 2"
done >"$batch"
for test in {tag,tag_sync,ucp_put,stream,ucp_am}_{lat,bw} ucp_get; do
  echo "$test.small -t $test -n 20 -w 2"
  echo "$test.large -t $test -n 8 -w 1 -s 500000"
done >>"$batch"

cut_rails_in_turn
# A cut may fall between two tests.
for ((try = 0; try < 5; try++)); do
  run_perftest ucxft "$setup" "$batch" >"$job_dir/results" || break
  cut -d ' ' -f 1 "$batch" | diff - <(cut -d ' ' -f 1 "$job_dir/results") || break
  if log_has 'ucxft failover:'; then
    echo "$(wc -l <"$batch") tests passed; $(log_lines 'ucxft failover:' | wc -l) failovers"
    exit
  fi
done
cat "$job_log"
die "ucx_perftest did not finish every test through a failover"
