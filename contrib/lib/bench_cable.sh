#!/usr/bin/env bash
# Pulls a cable under a stream, and later puts it back. Run it inside 'testnet run', whose end clears
# away a job that has hung. It prints "STACK EVENT MILLISECONDS [BYTES]" for contrib/bench/cable.py.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/job.sh"

stack=$1

testnet rate rail0 1gbit
testnet rate rail1 1gbit
: >"$job_log"
run_job "$stack" tcp 2 "$UCXFT_BUILD/bin/timeline_probe" 20000 $((512 << 10)) >>"$job_log" 2>&1 &
job_pid=$!
await 30 log_has '^arrived' || die "the stream did not start: $(<"$job_log")"
all_ranks_use "$stack" 2 || die "the job does not run on $stack"
sleep 1.5
testnet fault down h1 rail0
echo "$stack pulled $(now_ms)"
sleep 2
testnet heal h1 rail0
echo "$stack plugged $(now_ms)"
sleep 3
echo "$stack ended $(now_ms)"
log_lines '^arrived' | sed "s/^/$stack /"
