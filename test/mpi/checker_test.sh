#!/usr/bin/env bash
# The failover tests are worth only what mpi_check notices. This tries it on stock UCX.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/../../contrib/lib/job.sh"

check_with() { # MPIRUN_OPTION...
  run_job stock tcp 2 "$@" "$UCXFT_BUILD/bin/mpi_check" --seconds 0.5 2>&1 | tee "$job_log"
}

check_with || die "mpi_check fails on stock UCX"
all_ranks_use stock 2 || die "mpi_check does not name stock UCX"
for sabotage in corrupt duplicate; do
  if check_with -x "LD_PRELOAD=$UCXFT_BUILD/lib/libmpi_saboteur.so" -x "SABOTAGE=$sabotage" ||
    ! log_has '^FAILED on rank [01]: message'; then
    die "mpi_check overlooked a $sabotage message"
  fi
done
