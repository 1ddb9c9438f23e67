# shellcheck shell=bash
# Starts and watches an MPI job on the test network. Source it inside 'testnet run'.

# shellcheck source=contrib/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

job_dir=$(mktemp -d /dev/shm/job.XXXXXX) # goes away with the network
job_log=$job_dir/log

# Runs PROGRAM in the foreground. STACK is ucxft or stock; mpirun's command line is the same.
run_job() { # STACK SETUP RANKS PROGRAM...
  local stack=$1 setup=$2 ranks=$3 settings setting launcher=(testnet launch) options=()
  local card=("LD_PRELOAD=$UCXFT_BUILD/lib/libucxft_softnic.so" "SOFTNIC_NETDEVS=rail0,rail1")
  local mlx5=("${card[@]}" "UCX_TLS=rc_mlx5,self" "UCX_NET_DEVICES=mlx5_0:1,mlx5_1:1")
  case $setup in
    tcp) settings=("UCX_TLS=tcp,self" "UCX_NET_DEVICES=rail0,rail1") ;;
    one_tcp_rail) settings=("UCX_TLS=tcp,self" UCX_NET_DEVICES=rail0) ;;
    mlx5) settings=("${mlx5[@]/UCX_TLS=/UCX_TLS=ud_mlx5,}") ;; # stock UCX wires up over UD
    mlx5_token | mlx5_sw) settings=("${mlx5[@]}" "UCX_FAILOVER_MODE=${setup#mlx5_}") ;;
    mlx5_to_tcp) settings=("${card[@]}" "UCX_TLS=rc_mlx5,tcp,self" "UCX_NET_DEVICES=mlx5_0:1,rail1") ;;
    *) die "no set-up named '$setup'" ;;
  esac
  for setting in "${settings[@]}"; do
    options+=(-x "$setting")
  done

  # The software card needs a core too.
  if ((ranks > $(nproc))) || [[ $setup == mlx5* ]]; then
    launcher+=(--yield)
  fi
  if [[ $stack == ucxft ]]; then
    launcher+=("$UCXFT_BUILD/bin/ucxft" run)
  else
    options+=(--mca pml ucx --mca opal_common_ucx_tls any --mca opal_common_ucx_devices any)
  fi
  # Without byte transfer layers, Open MPI has no way round UCP.
  "${launcher[@]}" mpirun -n "$ranks" --mca btl self "${options[@]}" "${@:4}" </dev/null
}

# Starts mpi_check in the background; it runs until stop_check.
start_check() { # STACK SETUP RANKS [OPTION...]
  : >"$job_log"
  run_job "$1" "$2" "$3" "$UCXFT_BUILD/bin/mpi_check" --seconds 3600 --report-seconds 0.05 \
    --stop-file "$job_dir/stop" "${@:4}" >>"$job_log" 2>&1 &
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
