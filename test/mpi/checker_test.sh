#!/usr/bin/env bash
# The failover tests are worth only what the checks notice. This tries them on stock UCX.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/../../contrib/lib/job.sh"

check_with() { # PROGRAM MPIRUN_OPTION...
  run_job stock tcp 4 "${@:2}" "$UCXFT_BUILD/bin/$1" --seconds "${seconds-0.3}" 2>&1 | tee "$job_log"
}

expect_to_pass() { # PROGRAM
  check_with "$1" || die "$1 fails on stock UCX"
  all_ranks_use stock 4 || die "$1 does not name stock UCX"
}

expect_to_notice() { # PROGRAM SABOTAGE COMPLAINT
  if seconds=30 check_with "$1" -x "LD_PRELOAD=$UCXFT_BUILD/lib/libmpi_saboteur.so" -x "SABOTAGE=$2" ||
    ! log_has "^FAILED on rank [0-3]: $3"; then
    die "$1 overlooked '$2'"
  fi
}

expect_to_pass mpi_check
expect_to_notice mpi_check corrupt message
expect_to_notice mpi_check duplicate message

expect_to_pass mpi_rma_check
expect_to_notice mpi_rma_check add_twice "the counter's next"
expect_to_notice mpi_rma_check put_twice "a flag that was lowered"
expect_to_notice mpi_rma_check lose_put message
expect_to_notice mpi_rma_check no_lock "the count under the lock"
