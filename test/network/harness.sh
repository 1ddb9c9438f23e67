# shellcheck shell=bash
# What the cases are written in: processes of net_peer, their logs, and the network's parts.
# It forks little, so that many cases can share two cores.

# shellcheck source=contrib/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../contrib/lib/common.sh"
PATH=$PATH:/usr/sbin:/sbin

readonly dir=/dev/shm/job skipped=77
patience=30 # seconds; a limit on hangs, not a test of speed
setup=tcp full=false command_line=()
ranks=() pids=() replies=() settings=()

# Every case starts with this. Outside the network it makes one, and runs the case again there.
network() { # HOSTS RAILS [TESTNET_OPTION...]
  [[ ${TESTNET-} == 1 ]] ||
    exec testnet run --hosts "$1" --rails "$2" "${@:3}" -- "${command_line[@]}"
  rails=$2
  mkdir "$dir"
  mkfifo "$dir/replies" "$dir/never"
  exec {reply_fd}<>"$dir/replies" {never_fd}<>"$dir/never"
}

short_or_full() { if $full; then echo "$2"; else echo "$1"; fi; } # SHORT FULL
nap() { read -rt "$1" -u "$never_fd" || true; }                   # SECONDS
figure() { echo "figure: $*"; }

show_logs() { tail -n 40 "$dir"/[0-3].log || true; }

fail() {
  show_logs
  die "FAILED in line ${BASH_LINENO[*]}: $*"
}

skip() { echo "skipped: $*" && exit $skipped; }
need_firewall() { nft list ruleset &>/dev/null || skip "no nftables"; }

eventually() { # WHAT CHECK...
  local deadline=$((SECONDS + patience))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "expected $1"
    nap 0.03
  done
}

# --- Processes

# The library's name for rail N.
device() { if [[ $setup == tcp ]]; then echo "rail$1"; else echo "mlx5_$1:1"; fi; }

# Starts one without waiting for it. Later settings override earlier ones.
spawn() { # RANK HOST [NAME=VALUE...] [WRAPPER...]
  local names=rail0 rail
  for ((rail = 1; rail < rails; rail++)); do names+=,rail$rail; done
  local base=(UCX_TLS=tcp "UCX_NET_DEVICES=$names")
  [[ $setup == tcp ]] || base=("LD_PRELOAD=$UCXFT_BUILD/lib/libucxft_softnic.so"
    "SOFTNIC_NETDEVS=$names" UCX_TLS=rc_mlx5)
  [[ -p $dir/$1.in ]] || mkfifo "$dir/$1.in"
  testnet exec "$2" env "${base[@]}" "${settings[@]}" "${@:3}" "$UCXFT_BUILD/bin/net_peer" \
    "$dir" "$1" >"$dir/$1.log" 2>&1 &
  pids[$1]=$!
}

# Reads COUNT replies into 'replies', by rank.
collect() { # COUNT WHAT
  local left rank text
  replies=()
  for ((left = $1; left > 0; left--)); do
    read -rt "$patience" -u "$reply_fd" rank text ||
      fail "only ranks '${!replies[*]}' answered '$2'"
    [[ $text != failed:* ]] || fail "rank $rank $text"
    replies[rank]=$text
  done
}

# RANKS is 'all' or a list. net_peer.cc has the commands.
query() { # RANKS COMMAND...
  local rank asked=("${ranks[@]}")
  [[ $1 == all ]] || read -ra asked <<<"$1"
  for rank in "${asked[@]}"; do echo "${*:2}" 1<>"$dir/$rank.in"; done
  collect "${#asked[@]}" "${*:2}"
}

ask() { # RANKS COMMAND...
  local rank
  query "$@"
  for rank in "${!replies[@]}"; do
    [[ ${replies[rank]} == ok ]] || fail "rank $rank answered '${*:2}' with '${replies[rank]}'"
  done
}

# Makes each that was spawned an endpoint to each.
connect_all() {
  ranks=("${!pids[@]}")
  ask all connect "${ranks[@]}"
  ask all talk "${ranks[@]}"
}

introduce() {
  collect "${#pids[@]}" start
  connect_all
}

refuses_to_start() { # RANK CAUSE
  local status=0
  read -rt "$patience" -u "$reply_fd" || fail "rank $1 did not answer"
  [[ $REPLY == "$1 failed: ucp_"* ]] || fail "it answered '$REPLY'"
  wait "${pids[$1]}" || status=$?
  ((status == 1)) || fail "rank $1 ended with status $status"
  logged "$1" "ERROR .*$2"
}

# Rank N runs on host N.
start() { # [COUNT]
  local rank
  for ((rank = 0; rank < ${1-2}; rank++)); do spawn "$rank" "h$rank"; done
  introduce
}

# Every rank receives more from each that it talks to.
flows() { ask all flow "${1-40}"; }
run_traffic() { ask all send 2 && flows; }

# Every message that was sent has arrived.
drain() { ask all mark && ask all settle; }

# No endpoint has failed, and all leave in good order.
finish() {
  local rank
  drain
  for rank in "${ranks[@]}"; do never_logged "$rank" ' ERROR '; done
  leave
}

leave() {
  local rank
  ask all quit
  for rank in "${ranks[@]}"; do wait "${pids[rank]}" || fail "rank $rank ended with status $?"; done
  pids=()
}

# Copies an address, and changes the worker's id or its secret.
forge() { # RANK NEW_RANK id|secret
  local -A offsets=([id]=8 [secret]=16)
  cp "$dir/$1.address" "$dir/$2.address"
  printf '%08d' "$2" | dd of="$dir/$2.address" bs=1 seek="${offsets[$3]}" conv=notrunc status=none
}

# --- Logs

# For cases that count more lines than the log's rate limit lets through.
log_every_event() { settings+=(UCX_LOG_LEVEL=diag); }

count_logged() { # RANK PATTERN; sets 'count'
  local line
  count=0
  while read -r line; do [[ ! $line =~ $2 ]] || ((++count)); done <"$dir/$1.log"
}

has_logged() { count_logged "$1" "$2" && ((count >= ${3-1})); }              # RANK PATTERN [COUNT]
logged() { eventually "'$2' ${3-1} times in rank $1's log" has_logged "$@"; } # the same
never_logged() { ! has_logged "$@" || fail "rank $1 logged '$2' $count times"; }

# --- The network

on() { testnet exec "$@"; }
set_sysctl() { on "$1" tee "/proc/sys/net/$2" <<<"$3" >/dev/null; } # HOST PATH VALUE

# Like testnet's faults, for a port that may belong to another rail's switch.
plug() { ip link set "$1-rail$2" master "sw-rail${3-$2}" up; } # HOST RAIL [SWITCH]
cut() { # down|silent HOST RAIL
  ip link set "$2-rail$3" "$([[ $1 == down ]] && echo down || echo nomaster)"
}

readdress() { # HOST RAIL [ADDRESS [OPTION...]]
  on "$1" ip -batch - <<END
address flush dev rail$2
${3+address add ${*:3} dev rail$2}
END
}

firewall() { # HOST [RULE]
  on "$1" nft -f - <<END
flush ruleset
${2+table inet test { chain input { type filter hook input priority 0; $2; \}; \}}
END
}

firewall_has_matched() { [[ $(on "$1" nft list ruleset) =~ packets\ [1-9] ]]; } # HOST

udp_has_counted() { # RANK COUNTER
  awk -v name="$2" '$1 != "Udp:" { next }
    column { exit $column == 0 }
    { for (i = 2; i <= NF; i++) if ($i == name) column = i }' "/proc/${pids[$1]}/net/snmp"
}

# Sets 'bytes' to what a host has received on a rail. Any of its processes names the host.
read_bytes() { # RANK RAIL
  local name received
  while IFS=': ' read -r name received _; do
    [[ $name != "rail$2" ]] || bytes=$received
  done <"/proc/${pids[$1]}/net/dev"
}

has_received() { read_bytes "$1" "$2" && ((bytes >= $3)); } # RANK RAIL BYTES

# Data moves on it, far more than any probing would.
carries() { # RANK RAIL
  read_bytes "$1" "$2"
  eventually "data for rank $1 on rail$2" has_received "$1" "$2" $((bytes + 1000000))
}

# Cuts a rail that is in use. Its rank must fail over, and traffic must go on.
survives() { # down|silent RANK RAIL
  local pattern
  pattern="ucxft failover: .* rail=$(device "$3") "
  carries "$2" "$3"
  count_logged "$2" "$pattern"
  local before=$count
  cut "$1" "h$2" "$3"
  logged "$2" "$pattern" $((before + 1))
  flows
}
