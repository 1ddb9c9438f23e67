#!/usr/bin/env bash
# A check must finish right through many failovers. Run it inside 'testnet run'.
# Usage: soak.sh CHECK SETUP FAILOVERS
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/../../contrib/lib/job.sh"

(($# == 3)) || die "expected CHECK, SETUP and FAILOVERS"
setup=$2 wanted=$3 ranks=6
choose_check "$1"
need_count FAILOVERS "$wanted"

fail() {
  grep -avE '^progress|ucxft (failover|recovery):' "$job_log" || true
  die "FAILED: $*"
}

# Both ends of a lane log its failover, so one host's lines count each once.
export UCX_LOG_LEVEL=diag # which shows every failover
failovers() { grep -ac "ucxft failover: host=h0 .*peer=h1.*${1-}" "$job_log" || true; }

break_lanes() { # HOST RAIL
  if [[ $setup == mlx5* ]]; then
    log_lines "^rank=.* host=$1 " | field pid | xargs kill -USR2
  else
    testnet fault reset "$1" "$2" 2>/dev/null || true # It may have no lanes yet.
  fi
}

export UCX_FAILOVER_DRILL_SIGNAL=SIGUSR2
unset UCX_LOG_FILE
start_check ucxft "$setup" "$ranks"
await 60 log_has '^progress' || fail "the job did not start"
all_ranks_use ucxft "$ranks" || fail "it is not on ucxft"

# Lanes are broken as fast as they come back. One fault in eleven is a cable's.
kinds=(down silent oneway)
for ((fault = 0; $(failovers) < wanted; fault++)); do
  ((fault < 10 * wanted + 100)) || fail "only $(failovers) failovers"
  job_is_running || fail "the job has ended"
  host=h$((fault / 2 % 2)) rail=rail$((fault % 2))
  if ((fault % 11 == 10)); then
    testnet fault "${kinds[fault % 3]}" "$host" "$rail"
    sleep 0.05
    testnet heal "$host" "$rail"
  else
    break_lanes "$host" "$rail"
  fi
  sleep 0.06
done
stop_check
await 60 job_has_ended || fail "the job hangs"
job_passed || fail "the job did not pass"
replaying=$(grep -ac 'ucxft failover: .* replayed=[1-9]' "$job_log") || fail "no fault hit traffic"
echo "$1 on $setup: $(failovers) failovers; $replaying ends replayed; $(log_lines '^PASSED')"
