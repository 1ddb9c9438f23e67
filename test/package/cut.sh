#!/usr/bin/env bash
# Pulls the busiest cable under PROGRAM, which the ucxft in PREFIX starts. Run it inside 'testnet run'.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/../../contrib/lib/job.sh"

prefix=$1 program=$2
expect() { await 60 "${@:2}" || die "expected $1: $(grep -av ^progress "$job_log")"; } # WHAT CHECK...

# In a user namespace everyone has root's capabilities, so the ranks give them up.
: >"$job_log"
UCX_NET_DEVICES=rail0,rail1 testnet launch "$prefix/bin/ucxft" run mpirun -n 2 \
  setpriv --bounding-set -all --inh-caps -all \
  "$program" --seconds 3600 --report-seconds 0.05 --stop-file "$job_dir/stop" \
  </dev/null >>"$job_log" 2>&1 &
job_pid=$!
expect progress log_has_at_least 5 '^progress'
expect "ucxft in every rank" all_ranks_use ucxft 2
for rank in $(log_lines '^rank=' | field pid); do
  grep -F " $prefix/" "/proc/$rank/maps" | grep -F /libucxft.so >/dev/null ||
    die "a rank has another library than that in $prefix"
  grep -Eq '^CapEff:\s+0+$' "/proc/$rank/status" || die "a rank is privileged"
done

rail=$(testnet busiest h1)
testnet fault down h1 "$rail"
expect "a failover" log_has "ucxft failover: .*rail=$rail "
expect "progress after it" log_has_at_least 5 '^progress' "$(log_mark)"
stop_check
expect "the job's end" job_has_ended
job_passed || die "the job failed: $(<"$job_log")"
log_lines '^ucxft: |ucxft failover|^PASSED'
