#!/usr/bin/env bash
# MPI's one-sided calls work under 'ucxft run', on one of Open MPI's own components.
set -euo pipefail

# shellcheck source=contrib/lib/common.sh
source "$(dirname "$0")/../../contrib/lib/common.sh"

UCX_TLS=tcp,self UCX_NET_DEVICES=rail0,rail1 testnet launch "$UCXFT_BUILD/bin/ucxft" run \
  mpirun -n 2 "$UCXFT_BUILD/bin/mpi_window"
