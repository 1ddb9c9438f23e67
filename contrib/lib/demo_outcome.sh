#!/usr/bin/env bash
# Pulls the busiest cable under mpi_check, and says in a few words what became of the job.
# Run it inside 'testnet run', with STACK and SETUP. It succeeds if the job finished right.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/job.sh"

readonly patience=8 # seconds
stack=$1 setup=$2

give_up() {
  echo "$1"
  # Stock UCX is expected to fail; ucxft is not.
  [[ $stack == stock ]] || grep -av '^progress' "$job_log" >&2
  exit 1
}

start_check "$stack" "$setup" 2
await 30 log_has_at_least 5 '^progress' || give_up "did not start"
all_ranks_use "$stack" 2 || give_up "ran on another library"

rail=$(testnet busiest h1)
mark=$(log_mark)
testnet fault down h1 "$rail"
if await "$patience" log_has_at_least 10 '^progress' "$mark"; then
  stop_check
  await "$patience" job_has_ended || give_up "HUNG at its end"
fi
job_has_ended || give_up "HUNG (watched for $patience s)"
job_passed || give_up "ABORTED"
echo "finished right, longest pause $(longest_pause "$mark") ms"
