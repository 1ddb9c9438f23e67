# shellcheck shell=bash
# The runs that are too long for CI.

# shellcheck source=contrib/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

# Each run takes new seeds, and prints them.
soak_sim() { "$UCXFT_BUILD/bin/ucxft_sim" failovers 1000000 "$SRANDOM"; }

soak_jobs() {
  local check setup
  for check in messages shmem; do
    for setup in tcp:3000 mlx5_token:1500 mlx5_sw:500; do
      testnet run -- "$root/test/mpi/soak.sh" "$check" "${setup%:*}" "${setup#*:}"
    done
  done
}

# The full forms of the cases that have one.
soak_network() {
  local test
  for test in {outage,stopped_peer,slow_rail,full_receiver,flat_usage}.{tcp,mlx5} \
    {starved_peer,incast,all_to_all}.tcp; do
    "$root/test/network/run.sh" --full "${test%.*}" "${test#*.}"
  done
}

soak() { # [sim|jobs|network...]
  local part
  (($#)) || set -- sim jobs network
  for part in "$@"; do
    declare -F "soak_$part" >/dev/null || die "soak takes sim, jobs or network, not '$part'"
  done
  need_test_network
  build all
  for part in "$@"; do "soak_$part"; done
}
