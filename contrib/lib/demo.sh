#!/usr/bin/env bash
# The demo. Each job gets a network of its own, whose end also clears away a job that has hung.
set -euo pipefail

lib=$(dirname "$0")
# shellcheck source=contrib/lib/common.sh
source "$lib/common.sh"

cat <<'END'

Two hosts, two rails. An ordinary MPI program checks every byte that it receives:

    ucxft run mpirun -n 2 mpi_check

END
status=0
testnet run -- "$lib/demo_live.sh" || status=1

cat <<'END'

The same job on stock UCX and on ucxft. The busiest rail's cable is pulled, and stays out.
The mlx5 card is a software model, under the real libibverbs and libmlx5.

END
printf '%-6s %-36s %s\n' "" "stock UCX" ucxft
for setup in tcp mlx5; do
  printf '%-6s ' "$setup"
  printf '%-36s ' "$(testnet run -- "$lib/demo_outcome.sh" stock "$setup" || true)"
  testnet run -- "$lib/demo_outcome.sh" ucxft "$setup" || status=1
done
exit "$status"
