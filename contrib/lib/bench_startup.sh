#!/usr/bin/env bash
# Times the start of 32 ranks, up to their first all-to-all. Run it inside 'testnet run'.
set -euo pipefail

# shellcheck source=contrib/lib/probe.sh
source "$(dirname "$0")/probe.sh"
read_rounds 3 "$@"

ranks=32

# The preload spares a process UCS's wait for other threads. 'tuned' is stock UCX with a short one.
start_job() { # stock|tuned|ucxft
  local setting=()
  [[ $1 != tuned ]] || setting=(-x UCX_MEM_BISTRO_GRACE_DURATION=1ms)
  collect "$1" run_job "${1/tuned/stock}" tcp_shm "$ranks" "${setting[@]}" --timeout 60 \
    "$UCXFT_BUILD/bin/startup_probe" "$(now_ms)"
  all_ranks_use "${1/tuned/stock}" "$ranks" || die "not every rank ran on $1"
}

row() { printf '%-11s %-19s %-19s %-19s %s\n' "$@"; }

in_turns start_job stock tuned ucxft
echo "$ranks ranks on $(nproc) cores, in ms. Median (lowest-highest) of $rounds rounds."
row "" "stock UCX" "stock, no grace" ucxft ""
for stage in launch MPI_Init all_to_all total; do
  row "$stage" "$(spread "stock stage $stage")" "$(spread "tuned stage $stage")" \
    "$(spread "ucxft stage $stage")" ""
done
echo "Against stock UCX (target 2x):" \
  "$(verdict "$(median 'stock stage total') / $(median 'ucxft stage total')" x '>= 2')"
