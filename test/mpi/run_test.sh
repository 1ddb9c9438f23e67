#!/usr/bin/env bash
# The line in which a job says how it is protected, and --require-paths.
set -euo pipefail

# shellcheck source=test/mpi/run_support.sh
source "$(dirname "$0")/run_support.sh"

brief=(--seconds 0.01)
mpi=("$UCXFT_BUILD/bin/mpi_check" "${brief[@]}")
mpich=("$mpich_launcher" -n 2 "$UCXFT_BUILD/bin/mpich_check" "${brief[@]}")
one='only 1 path between h0 and h1: rail0 (tcp, sw)'
two='2 independent paths between h0 and h1: rail0 (tcp, sw), rail1 (tcp, sw)'
shares="ucxft: the launcher's own connection is not protected, and it shares the rail mgmt: \
losing that rail can still end the job"
missing='ucxft: required paths are missing'
not_ucx="this job's messages do not go through UCX, as"

# Compiles the C on standard input.
compile() { gcc -x c - -x none -o "$@"; } # OUTPUT [OPTION...]

echo "Protected"
export UCX_NET_DEVICES=rail0,rail1
# It sends nothing, so only the start can have told the paths.
compile "$job_dir/idle" -ldl <<'END'
#include <dlfcn.h>
int main(int argc, char** argv) { /* opens MPI privately, as Python does */
  void* mpi = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  int (*init)(int*, char***) = dlsym(RTLD_DEFAULT, "PMPI_Init");
  int (*finalize)(void) = dlsym(mpi, "MPI_Finalize");
  return init(0, 0) || finalize();
}
END
libmpi=$(ldd "${mpi[0]}" | awk '$1 ~ /^libmpi\.so/ { print $3 }')
expect "Open MPI, once and before any message" 0 "ucxft: protected: $two" \
  said launch --require-paths 2 mpirun -n 4 "$job_dir/idle" "$libmpi"
expect "OSHMEM" 0 "ucxft: protected: $two" \
  said launch oshrun -n 2 "$UCXFT_BUILD/bin/shmem_check" "${brief[@]}"
expect "MPICH" 0 "ucxft: protected: $two" said launch "${mpich[@]}"
expect "quiet" 0 '' said launch --quiet "${mpich[@]}"
expect "a bare preload" 0 "ucxft: protected: $two" said testnet launch --yield \
  "${mpich[0]}" -genv LD_PRELOAD "$UCXFT_BUILD/lib/libucxft.so" "${mpich[@]:1}"
expect "one host" 0 'ucxft: nothing to protect: all ranks are on one host' \
  said launch --require-paths 2 "${mpich[0]}" -hosts h0 "${mpich[@]:1}"

# As after MPI_Comm_spawn, which Open MPI's launcher does not survive reliably.
read -ra with_mpi <<<"$(mpicc --showme:compile) $(mpicc --showme:link)"
compile "$job_dir/spreads" "${with_mpi[@]}" -I"$packages_prefix/include" -L"$packages_prefix/lib" -lucp <<'END'
#include <mpi.h>
#include <stdio.h>
#include <ucp/api/ucp.h>
int main(int argc, char** argv) { /* prints its address, or reaches the one in a file */
  ucp_context_h context;
  ucp_worker_h worker;
  ucp_address_t* own;
  ucp_ep_h ep;
  size_t size;
  char peer[4096];
  if (argc > 1) MPI_Init(0, 0);
  ucp_init(&(ucp_params_t){UCP_PARAM_FIELD_FEATURES, UCP_FEATURE_TAG}, 0, &context);
  ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker);
  ucp_worker_get_address(worker, &own, &size);
  if (argc == 1) return !fwrite(own, size, 1, stdout);
  fread(peer, 1, sizeof(peer), fopen(argv[1], "r"));
  ucp_ep_create(worker, &(ucp_ep_params_t){UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, (void*)peer}, &ep);
  return MPI_Finalize();
}
END
testnet exec h1 "$ucxft" run "$job_dir/spreads" >"$job_dir/address"
expect "a job that spreads later" 0 "ucxft: nothing to protect*ucxft: protected: $two" \
  said launch mpirun -n 1 "$job_dir/spreads" "$job_dir/address"

echo "Partly protected"
UCX_NET_DEVICES=mgmt,rail0 expect "Open MPI's launcher on a rail, and a bypass" 0 \
  "ucxft: partly protected: 2 *; one-sided traffic may bypass UCX *=ucx,sm"$'\n'"$shares" \
  said launch -q mpirun --mca osc ^sm -n 2 env -u OMPI_COMM_WORLD_SIZE "${mpi[@]}" # as under srun
UCX_NET_DEVICES=all expect "MPICH's launcher on a rail" 0 "$shares" said launch -q "${mpich[@]}"
UCX_NET_DEVICES=all UCX_FAILOVER_BACKUP=mgmt expect "the launcher on a backup" 0 \
  "ucxft: protected: 3 ${two#2 }, mgmt (tcp, sw, backup)" said launch "${mpich[@]}"

launch "${mpich[0]}" -iface rail0 "${mpich[@]:1:3}" --seconds 25 --report-seconds 0.05 \
  >"$job_log" 2>&1 </dev/null &
job_pid=$!
expect "a job whose launcher uses rail0" 0 '' await 20 log_has '^progress'
expect "is told so" 0 "${shares/mgmt/rail0}" log_lines launcher
testnet fault reset h1 rail0
job_passed && die "the launcher has survived a reset, so the warning is wrong"

# Shows HOST its interfaces as functions of one PCI card, until the mount is removed.
give_card() { # HOST INTERFACE...
  local net=/sys/class/net interface function=0
  testnet exec "$1" mount -t tmpfs tmpfs "$net"
  for interface in "${@:2}"; do
    testnet exec "$1" mkdir "$net/"{"$interface","0000:3b:00.$((++function))"}
    testnet exec "$1" ln -s "../0000:3b:00.$function" "$net/$interface/device"
  done
}
give_card h1 rail0 rail1
expect "one card" 0 "ucxft: partly protected: $two; they share a card on h1" \
  said launch -q "${mpich[@]}"
testnet exec h1 umount /sys/class/net

echo "Not protected"
give_card h0 rail0
expect "a card and a tunnel" 0 "ucxft: NOT protected: $one" said launch "${mpich[@]}"
testnet exec h0 umount /sys/class/net
for host in 0 1; do
  testnet exec h$host ip link add br0 up type bridge
  testnet exec h$host ip address add 172.17.0.$((host + 1))/16 dev br0
done
UCX_NET_DEVICES=rail0,br0 expect "a bridge where no card is in sight" 0 \
  "ucxft: NOT protected: $one" said launch "${mpich[@]}"
for host in h0 h1; do testnet exec $host ip link delete br0; done
UCX_NET_DEVICES=rail0 expect "one rail" 0 "ucxft: NOT protected: $one" said launch -q "${mpich[@]}"
expect "two rails here and one there" 0 "ucxft: NOT protected: $one" said launch "${mpich[0]}" \
  -n 1 "${mpich[@]:3}" : -n 1 -env UCX_NET_DEVICES rail0 "${mpich[@]:3}"
UCX_NET_DEVICES=mlx5_0:1,rail0 expect "RDMA and TCP on one cable" 0 \
  'ucxft: NOT protected: only 1 path between h0 and h1: mlx5_0:1 (rc_mlx5, token)' \
  said launch "${mpich[0]}" -genv LD_PRELOAD "$UCXFT_BUILD/lib/libucxft_softnic.so" \
  -genv SOFTNIC_NETDEVS rail0 "${mpich[@]:1}"
expect "another PML" 0 "ucxft: NOT protected: $not_ucx Open MPI was told to use pml=ob1" \
  said launch -q mpirun --mca pml ob1 -n 2 "${mpi[@]}"
if [[ $(ldd "${mpich[3]}") == *libfabric* ]]; then
  MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp expect "MPICH on libfabric" 0 \
    "ucxft: NOT protected: $not_ucx its MPI library *layer" said launch "${mpich[@]}"
else
  echo "skipped: this MPICH has no libfabric"
fi
compile "$job_dir/static" -static <<<'int puts(const char*); int main(void) { puts("MPI_Init"); }'
expect "a static program" 0 'ucxft: NOT protected: */static is statically linked*preloaded' \
  said launch "${mpich[@]:0:3}" "$job_dir/static"
expect "then no host has the preload" 0 $'ucxft: NOT protected: *\nnone' \
  "$ucxft" run sh -c "echo \${LD_PRELOAD-none}" "$job_dir/static"

echo "Required paths"
expect "too few, in Open MPI" "$failed" "$missing: the job asks for 3, and has $two" \
  said launch --require-paths 3 mpirun -n 4 "${mpi[@]}"
expect "too few, in MPICH" "$failed" "$missing: the job asks for 3, and has $two" \
  said launch --require-paths 3 "${mpich[@]}"
expect "too few, with a bare preload" "$failed" "*$missing: the job asks for 3*" \
  testnet launch --yield env UCX_FAILOVER_REQUIRE_PATHS=3 \
  "${mpich[0]}" -genv LD_PRELOAD "$UCXFT_BUILD/lib/libucxft.so" "${mpich[@]:1}"
expect "no UCX" "$failed" "$missing: $not_ucx *pml=ob1" \
  said launch --require-paths 1 mpirun --mca pml ob1 -n 2 "${mpi[@]}"
expect "a static program" 125 "$missing: */static is statically linked*" \
  launch --require-paths 1 "$job_dir/static"
testnet fault down h1 rail1
expect "a pulled cable on the other host" "$failed" \
  "*$missing: the job asks for 2, and has only 1 path between h1 and h0: *; down: rail1*" \
  said launch --require-paths 2 "${mpich[@]}"
testnet heal h1 rail1

echo "Memory hooks"
with_ucs=(-I"$packages_prefix/include" -L"$packages_prefix/lib" -lucs -lucm)
! grep -q bistro_grace_duration "$packages_prefix/include/ucm/api/ucm.h" || with_ucs+=(-DWAITS)
compile "$job_dir/hooks" -Wl,--no-as-needed,-rpath,"$packages_prefix/lib" "${with_ucs[@]}" <<'END'
#include <stdio.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>
static int unmaps;
static void count(ucm_event_type_t type, ucm_event_t* event, void* arg) { ++unmaps; }
int main(void) {
#ifdef WAITS
  printf("%g", ucm_global_opts.bistro_grace_duration);
#endif
  void* page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 0, count, 0);
  unmaps = 0;
  munmap(page, 4096);
  return unmaps != 1;
}
END
expect "they work, and later patches wait as long as ever" 0 "$("$job_dir/hooks")" \
  "$ucxft" run "$job_dir/hooks"

echo "Another UCX"
# Copies of the real ones, beside a libucp that gives another version.
mkdir "$job_dir/ucx"
ldd "$UCXFT_BUILD/lib/libucxft.so" | awk '$1 ~ /^libuc[mst]\./ { print $3 }' | xargs cp -t "$job_dir/ucx"
compile "$job_dir/ucx/libucp.so.0" -shared -fPIC \
  <<<'void ucp_get_version(int* a, int* b, int* c) { *a = 1, *b = 2, *c = 3; }'
refusal="ucxft: cannot run: this ucxft was built for UCX 1.*, but the program has loaded UCX 1.2.3 *"
uses_ucp='char* ucp_get_version_string(void); int main(void) { return !ucp_get_version_string(); }'
compile "$job_dir/linked" -L"$UCXFT_BUILD/lib" -lucxft -Wl,-rpath,"$UCXFT_BUILD/lib" <<<"$uses_ucp"
compile "$job_dir/preloaded" "$library" <<<"$uses_ucp"
expect "our own" 0 '' "$job_dir/linked"
other_ucx=$(printf '%s ' "$job_dir"/ucx/libuc{m,s,t}.so.0)
expect "linked" 1 "$refusal" env LD_PRELOAD="$other_ucx" "$job_dir/linked"
expect "preloaded" 1 "$refusal" env LD_PRELOAD="$other_ucx" "$job_dir/preloaded"
if [[ -x /usr/bin/ucx_info && $(ucx_info -v | head -n 1) != "$(/usr/bin/ucx_info -v | head -n 1)" ]]; then
  expect "the system's, which lacks some symbols" 1 "${refusal/1.2.3/1.*}" \
    env LD_PRELOAD="$UCXFT_BUILD/lib/libucxft.so" /usr/bin/ucx_info -c
else
  echo "skipped: no second UCX is installed"
fi

echo "Missing on a host"
testnet exec h1 mount --bind /dev/null "$(realpath "$job_dir/prefix/lib/libucxft.so")"
expect "the library" "$failed" '*ucxft: cannot run on h1: the library cannot be loaded*' \
  launch "${mpich[@]}"
testnet exec h1 mount --bind /dev/null "$library"
expect "the preload, on every host that has ranks" "$failed" '*ucxft is NOT loaded in this process*' \
  launch mpirun -n 1 -H h1 "${mpi[@]}"
expect "the preload, on one of two" "$failed" '*ucxft is NOT loaded in this process*' \
  launch "${mpich[@]}"

((failures == 0))
