#!/usr/bin/env bash
# The failover tests are worth only what the checks notice. This tries them on stock UCX.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/../../contrib/lib/job.sh"

start_with() { # PROGRAM SECONDS MPIRUN_OPTION...
  rm -f "$job_log"
  touch "$job_log"
  run_job stock tcp 4 "${@:3}" "$UCXFT_BUILD/bin/$1" --seconds "$2" >>"$job_log" 2>&1 &
  job_pid=$!
}

expect_to_pass() { # PROGRAM
  start_with "$1" 0.3
  job_passed || die "$1 fails on stock UCX: $(<"$job_log")"
  all_ranks_use stock 4 || die "$1 does not name stock UCX"
}

expect_to_notice() { # PROGRAM SABOTAGE COMPLAINT
  start_with "$1" 30 -x "LD_PRELOAD=$UCXFT_BUILD/lib/libmpi_saboteur.so" -x "SABOTAGE=$2"
  # Open MPI ends its own messages with a null byte, which may start the line.
  await 60 log_has "FAILED on rank [0-3]: $3" || die "$1 overlooked '$2': $(<"$job_log")"
  # Open MPI's launcher sometimes hangs when several ranks abort at once. It ends with the network.
  if await 5 job_has_ended && wait "$job_pid"; then
    die "$1 noticed '$2', and yet succeeded"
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
