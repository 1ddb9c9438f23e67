#!/usr/bin/env bash
# Times the pause that a fault causes, beside Multipath TCP's. Run it inside 'testnet run'.
set -euo pipefail

# shellcheck source=contrib/lib/job.sh
source "$(dirname "$0")/job.sh"

faults=100 setups=mptcp,tcp,mlx5_token,mlx5_sw
while (($#)); do
  case $1 in
    --faults) need_count "$1" "${2-}" && faults=$2 ;;
    --setups) setups=${2:?--setups takes a list} ;;
    *) die "unknown option '$1'" ;;
  esac
  shift 2
done

# UCS takes 0.4 s to install its default memory hooks in each new process.
export UCX_MEM_MMAP_HOOK_MODE=reloc UCX_FAILOVER_DRILL_SIGNAL=SIGUSR2 UCX_LOG_FILE=stderr

# Starts one end of the probe. The process that the caller forked becomes the probe.
become_probe() { # SETUP HOST WORD...
  local settings=()
  [[ $1 == mptcp ]] || choose_settings "$1"
  exec testnet exec "$2" env "${settings[@]}" "$UCXFT_BUILD/bin/pause_probe" "${@:3}" 2>>"$job_log"
}

# Prints the longest operation, in milliseconds, of a new connection whose first rail fails.
measure() { # SETUP AWAY KIND HOST
  local setup=$1 kind=$3 host=$4 rail=rail0 pause replies client words=("$2" 10.0.0.2)
  [[ $setup != mptcp ]] || words=(mptcp 10.1.0.2)
  : >"$job_log"
  become_probe "$setup" h1 server "${words[@]}" >&2 &
  job_pid=$!
  await 10 is_listening h1 13338 || die "no server: $(<"$job_log")"
  exec {replies}< <(become_probe "$setup" h0 client "${words[@]}")
  client=$!
  read -ru "$replies" _ || die "no client: $(<"$job_log")"
  [[ $setup != mptcp ]] || rail=$(testnet busiest "$host" 0.02)
  if [[ $kind == reset && $setup == mlx5* ]]; then
    kill -USR2 "$client" # A queue pair has no socket to kill.
  elif [[ $kind == drain ]]; then
    testnet exec "$host" "$UCXFT_BUILD/bin/ucxft" drain "$([[ $setup == tcp ]] && echo rail0 || echo mlx5_0)" \
      >/dev/null || die "the drain failed"
  else
    testnet fault "$kind" "$host" "$rail"
  fi
  sleep 0.03
  kill "$client"
  read -ru "$replies" pause || die "the client failed: $(<"$job_log")"
  [[ $setup == mptcp || $kind == drain ]] || await 5 log_has 'ucxft failover:' ||
    die "the fault caused no failover"
  kill "$job_pid" 2>/dev/null || true
  wait "$job_pid" "$client" 2>/dev/null || true
  testnet heal "$host" "$rail"
  exec {replies}<&-
  echo "$pause"
}

# Prints "MEDIAN P99" of COUNT faults, which hit the two hosts in turn.
sample() { # COUNT SETUP AWAY KIND
  local i
  for ((i = 0; i < $1; i++)); do
    measure "${@:2}" "h$((i % 2))"
  done >"$job_dir/pauses"
  sort -g "$job_dir/pauses" |
    awk '{ v[NR] = $1 } END { printf "%8.1f %6.1f", v[int((NR + 1) / 2)], v[int(NR * 0.99 + 0.999)] }'
}

for host in h0 h1; do
  # Otherwise the kernel takes a second to find its neighbour again after each lost carrier.
  testnet exec "$host" ip ntable change name arp_cache dev rail0 retrans 10
  testnet exec "$host" ip ntable change name arp_cache dev rail1 retrans 10
  testnet exec "$host" ip mptcp limits set subflows 2 add_addr_accepted 2
done
testnet exec h1 ip mptcp endpoint add 10.2.0.2 dev rail1 signal

echo "The longest operation around one fault, in ms: median and 99th percentile. $(nproc) cores."
printf '%-11s %-9s %6s %15s %15s %15s %15s\n' "" away faults "lost carrier" reset "silent hole" drain
for setup in ${setups//,/ }; do
  for away in nobody sender receiver; do
    [[ $setup != mptcp || $away == nobody ]] || continue
    count=$faults
    [[ $setup != mptcp && $away == nobody ]] || count=$(((faults + 4) / 5))
    printf '%-11s %-9s %6d' "$setup" "$away" "$count"
    for kind in down reset silent drain; do
      [[ $setup != mptcp || $kind != drain ]] || continue
      printf ' '
      sample "$count" "$setup" "$away" "$kind"
    done
    echo
  done
done
