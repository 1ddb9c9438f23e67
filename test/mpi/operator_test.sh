#!/usr/bin/env bash
# An operator follows a job of several ranks on each host: status, drain, a cut, and the summary.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/../../contrib/lib/job.sh"

fail() { cat "$job_log" && die "FAILED: $*"; }
on_h1() { testnet exec h1 "$UCXFT_BUILD/bin/ucxft" "$@"; }
goes_on() { await 60 log_has_at_least 2 '^progress' "$(log_mark)" || fail "the job stands still"; }

choose_check "$1"
start_check ucxft tcp 4
goes_on
all_ranks_use ucxft 4 || fail "not every rank uses ucxft"
status=$(on_h1 status)
[[ $status == job*'_check, user root, 2 processes'* && $status != *$'\njob '* ]] ||
  fail "its ranks are not one job: $status"

on_h1 drain rail0 || fail "drain"
testnet fault down h1 rail0
goes_on
testnet heal h1 rail0
on_h1 undrain rail0 || fail "undrain"
! log_has 'ucxft failover' || fail "unplugging a drained rail was a failover"

await 60 on_h1 drain rail1 || fail "rail0 did not come back"
on_h1 undrain rail1
testnet fault down h1 rail0
await 60 log_has_at_least 4 'ucxft failover: host=h1' || fail "no failover"
goes_on
stop_check
await 60 job_has_ended || fail "the job does not end"
job_passed || fail "the check did not pass"
summary=$(log_lines 'ucxft summary: host=h1')
[[ $summary == *'rail=rail0 failovers='*' peers=h'*'"carrier lost"'* ]] || fail "no summary"
total=$(field failovers <<<"$summary" | paste -sd+)
(($((total)) == $(log_lines 'ucxft failover: host=h1 .* cause="carrier lost"' | wc -l))) ||
  fail "the summary's count differs from the log's"
echo "$summary"
