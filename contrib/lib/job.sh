# shellcheck shell=bash
# Starts and watches an MPI job on the test network. Source it inside 'testnet run'.

# shellcheck source=contrib/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

job_dir=$(mktemp -d /dev/shm/job.XXXXXX) # goes away with the network
job_log=$job_dir/log

job_runtime=open_mpi                    # or ucc, oshmem or mpich
job_check=(mpi_check)                   # what start_check runs

choose_check() { # NAME
  case $1 in
    messages) ;;
    rma) job_check=(mpi_rma_check --busy-targets) ;;
    shmem) job_runtime=oshmem job_check=(shmem_check --busy-targets) ;;
    ucc) job_runtime=ucc ;;
    mpich) job_runtime=mpich job_check=(mpich_check) ;;
    # MPICH's atomics are active messages, for which the target has to call MPI.
    # Within a host its puts are memcpy, which may store a flag twice, so those use UCP too.
    mpich_rma) job_runtime=mpich job_check=(mpich_rma_check) && export MPIR_CVAR_NOLOCAL=1 ;;
    *) die "no check named '$1'" ;;
  esac
}

# Sets the caller's array 'settings' to the variables that make up SETUP.
choose_settings() { # SETUP
  local card=("LD_PRELOAD=$UCXFT_BUILD/lib/libucxft_softnic.so" "SOFTNIC_NETDEVS=rail0,rail1")
  local mlx5=("${card[@]}" "UCX_TLS=rc_mlx5,self" "UCX_NET_DEVICES=mlx5_0:1,mlx5_1:1")
  case $1 in
    tcp) settings=("UCX_TLS=tcp,self" "UCX_NET_DEVICES=rail0,rail1") ;;
    tcp_shm) settings=("UCX_TLS=tcp,sm,self" "UCX_NET_DEVICES=rail0,rail1") ;;
    one_tcp_rail) settings=("UCX_TLS=tcp,self" UCX_NET_DEVICES=rail0) ;;
    shm) settings=("UCX_TLS=sm,self") ;;
    self) settings=(UCX_TLS=self) ;;
    mlx5) settings=("${mlx5[@]/UCX_TLS=/UCX_TLS=ud_mlx5,}") ;; # stock UCX wires up over UD
    mlx5_token | mlx5_sw) settings=("${mlx5[@]}" "UCX_FAILOVER_MODE=${1#mlx5_}") ;;
    mlx5_infiniband) settings=("${mlx5[@]}" SOFTNIC_LINK_LAYER=infiniband) ;;
    mlx5_verbs) settings=("${mlx5[@]/rc_mlx5/rc_verbs}") ;;
    mlx5_to_tcp) settings=("${card[@]}" "UCX_TLS=rc_mlx5,tcp,self" "UCX_NET_DEVICES=mlx5_0:1,rail1") ;;
    rxe) # docs/soft-roce.md gives the reasons. Each host sees only its own devices.
      settings=("UCX_TLS=rc_verbs,ud_verbs,self" UCX_IB_GID_INDEX=1 UCX_RC_TIMEOUT=1s
        UCX_RC_RETRY_COUNT=3 UCX_FENCE_MODE=weak UCX_MEM_MMAP_HOOK_MODE=reloc
        SHMEM_SYMMETRIC_SIZE=16M)
      ;;
    *) die "no set-up named '$1'" ;;
  esac
}

# Runs PROGRAM in the foreground. STACK is ucxft or stock; the launcher's command line is the same.
run_job() { # STACK SETUP RANKS PROGRAM...
  local stack=$1 setup=$2 ranks=$3 settings setting wrappers=(testnet launch)
  choose_settings "$setup"
  # Without byte transfer layers, Open MPI has no way round UCP.
  local launcher=(mpirun --mca btl self)
  case $job_runtime in
    oshmem) launcher[0]=oshrun ;;
    ucc)
      launcher+=(--mca coll_ucc_enable 1 --mca coll_ucc_priority 100)
      settings+=(UCC_LOG_LEVEL=info) # prints what runs each collective
      ;;
    mpich) launcher=("$mpich_launcher") ;;
  esac
  for setting in "${settings[@]}"; do
    if [[ $job_runtime == mpich ]]; then
      launcher+=(-genv "${setting%%=*}" "${setting#*=}")
    else
      launcher+=(-x "$setting")
    fi
  done

  # A card in software needs a core too.
  if ((ranks > $(nproc))) || [[ $setup == mlx5* || $setup == rxe ]]; then
    wrappers+=(--yield)
  fi
  if [[ $stack == ucxft ]]; then
    wrappers+=("$UCXFT_BUILD/bin/ucxft" run)
  else
    wrappers+=(env OMPI_MCA_{pml,osc}"=ucx" OMPI_MCA_opal_common_ucx_{tls,devices}"=any")
  fi
  "${wrappers[@]}" "${launcher[@]}" -n "$ranks" "${@:4}" </dev/null
}

# Runs a program that needs no launcher.
run_on_host() { # STACK SETUP HOST PROGRAM...
  local settings wrapper=()
  choose_settings "$2"
  [[ $1 == stock ]] || wrapper=("$UCXFT_BUILD/bin/ucxft" run)
  testnet exec "$3" env "${settings[@]}" "${wrapper[@]}" "${@:4}" </dev/null
}

# Starts the chosen check in the background; it runs until stop_check.
start_check() { # STACK SETUP RANKS [OPTION...]
  : >"$job_log"
  run_job "$1" "$2" "$3" "$UCXFT_BUILD/bin/${job_check[0]}" "${job_check[@]:1}" --seconds 3600 \
    --report-seconds 0.05 --stop-file "$job_dir/stop" "${@:4}" >>"$job_log" 2>&1 &
  job_pid=$!
}

stop_check() { touch "$job_dir/stop"; }
job_is_running() { kill -0 "$job_pid" 2>/dev/null; }
job_has_ended() { ! job_is_running; }

# Call it once the job has ended.
job_passed() { wait "$job_pid" && log_has '^PASSED'; }

# Repeats CHECK until it holds. Fails when the time is up or the job has ended.
await() { # SECONDS CHECK...
  local deadline=$((SECONDS + $1))
  while job_is_running && ((SECONDS <= deadline)); do
    "${@:2}" && return
    sleep 0.02
  done
  "${@:2}"
}

# A mark is a place in the job's output; what came after it can be read apart.
log_mark() { wc -l <"$job_log"; }
log_lines() { tail -n "+$((${2-0} + 1))" "$job_log" | grep -aE -- "$1"; } # PATTERN [MARK]
log_has() { log_lines "$@" >/dev/null; }
log_has_at_least() { (($(log_lines "${@:2}" | wc -l) >= $1)); } # COUNT PATTERN [MARK]

# Prints the value of NAME=VALUE in each line that it reads.
field() { sed -nE "s/.*\\b$1=([^ ]+).*/\\1/p"; }

# The application's longest pause since MARK, in milliseconds.
longest_pause() { log_lines '^progress' "$1" | field pause | tr -d ms | sort -g | tail -n 1; }

# Every rank says whose UCP it calls.
all_ranks_use() { log_has_at_least "$2" "^rank=.* ucp=$1"; } # STACK RANKS

# What h0 has received and sent on RAIL.
rail_bytes() { testnet bytes h0 | awk -v rail="$1" '$1 == rail { printf "%.0f\n", $2 + $3 }'; }

is_listening() { [[ -n $(testnet exec "$1" ss --listening --tcp --no-header sport "$2") ]]; } # HOST PORT

# Runs the tests of ucx_perftest's batch FILE, and prints "NAME RATE" for each: operations a second,
# of which a ping-pong has two. All output is added to the job's log.
run_perftest() { # STACK SETUP FILE
  local port=13337 client=h1 output=$job_dir/perftest status=0
  local command=(timeout 250 ucx_perftest -p "$port" -b "$3" -f -v)
  [[ $2 != shm ]] || client=h0
  run_on_host "$1" "$2" h0 "${command[@]}" >>"$job_log" 2>&1 &
  job_pid=$!
  await 60 is_listening h0 "$port" || return
  run_on_host "$1" "$2" "$client" "${command[@]}" h0 >"$output" 2>&1 || status=$?
  cat "$output" >>"$job_log"
  ((status == 0)) && wait "$job_pid" || return
  awk -F ', *' '$2 ~ /^[0-9]+$/ { print $1, $9 }' "$output"
}

# Breaks and heals one rail after the other, in the background, for as long as the caller lives.
cut_rails_in_turn() {
  local kinds=(down silent oneway) cut
  for ((cut = 0; cut < 3000; cut++)); do
    kill -0 $$ 2>/dev/null || break
    testnet fault "${kinds[cut % 3]}" "h$((cut / 2 % 2))" "rail$((cut % 2))"
    sleep 0.2
    testnet heal "h$((cut / 2 % 2))" "rail$((cut % 2))"
    sleep 0.3
  done &
}
