# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# Many peers, and many failovers.

case_all_to_all() {
  local hosts rank began
  hosts=$(short_or_full 8 64)
  network "$hosts" 2
  log_every_event
  start "$hosts"
  began=$(now_ms)
  ask all send $((hosts * hosts / 4))
  flows 3
  figure "$hosts hosts are all in touch after $(($(now_ms) - began)) ms"
  began=$(now_ms)
  ip link set sw-rail0 down
  for rank in "${ranks[@]}"; do logged "$rank" "failover: .* rail=$(device 0) " $((hosts - 1)); done
  figure "all $((hosts * (hosts - 1) / 2)) lanes have failed over after $(($(now_ms) - began)) ms"
  has_logged 0 'replayed=[1-9]' || logged 1 'replayed=[1-9]'
  flows 3
  ip link set sw-rail0 up
  for rank in "${ranks[@]}"; do logged "$rank" "recovery: .* rail=$(device 0) " $((hosts - 1)); done
  flows 3
  no_storm "$hosts hosts" $((2 * hosts * hosts))
  finish
}

forge_many() { # RANK; sets 'forged'
  local copy
  forged=({100..163})
  for copy in "${forged[@]}"; do forge "$1" "$copy" id; done
}

case_unused_endpoints() {
  network 2 2
  start
  run_traffic
  drain
  forge_many 1
  read_usage 0
  local descriptors_before=$descriptors
  read_bytes 1 0
  local bytes_before=$bytes
  ask 0 connect_without_handler "${forged[@]}"
  nap 0.4
  eventually "no new descriptor" has_at_most_descriptors 0 "$descriptors_before"
  ! has_received 1 0 $((bytes_before + 5000)) || fail "unused endpoints caused traffic"
  finish
}

# Pings for a host that does not answer ARP stay in the kernel, and fill the socket that sent them.
case_unresolved_neighbours() {
  network 3 1 --mtu 9000
  set_sysctl h0 ipv4/neigh/rail0/unres_qlen_bytes 100000000
  set_sysctl h0 ipv4/neigh/rail0/mcast_solicit 100
  spawn 0 h0 UCX_FAILOVER_LINGER=1ms
  spawn 1 h1
  spawn 2 h2
  collect 3 start
  cut silent h2 0
  forge_many 2
  ask 0 connect_without_handler 1 "${forged[@]}"
  ask 0 talk "${forged[@]}"
  ask 0 burst 1
  eventually "a full socket" udp_has_counted 0 SndbufErrors
  ranks=(0 1)
  ask 1 connect 0
  ask all talk 0 1
  run_traffic
  drain
}

lines_of_rank_0() { grep -c "ucxft $1" "$dir/0.log" || true; } # EVENT
rank_0_has_logged() { (($(lines_of_rank_0 "$1") >= $2)); } # EVENT COUNT
all_have_recovered() { rank_0_has_logged recovery "$(lines_of_rank_0 failover)"; }
# A false alarm may have taken one of the lanes before the fault.
rank_0_has_lost() { rank_0_has_logged failover $(($(lines_of_rank_0 recovery) + $1)); } # LANES

has_all_lanes() { query 0 lanes && ((replies[0] >= $1 * rails)); } # PEERS

# Rank 0 loses a lane to each of its peers whenever one of its rails loses its carrier. Sets
# 'failovers' and the usage.
flap_until() { # FAILOVERS
  ! $full || ask all send $((${#ranks[@]} * 2))
  while ((failovers < $1)); do
    printf 'link set h0-rail%d down\n' 0 1 2 | ip -batch -
    ask all burst 5
    eventually "three lost lanes to each peer" rank_0_has_lost $((3 * (${#ranks[@]} - 1)))
    printf 'link set h0-rail%d up\n' 0 1 2 | ip -batch -
    eventually "recoveries" all_have_recovered
    failovers=$(lines_of_rank_0 failover)
  done
  drain
  nap 0.5 # until idle lanes have given their buffers back
  read_usage 0
}

# Pools grow to their peak at first, so the second half counts. Only the full form sends long
# messages, whose peak is a matter of chance.
case_flat_usage() {
  network 2 4
  local spokes wanted failovers=0 half
  spokes=$(short_or_full 17 24)
  wanted=$(short_or_full 300 10000)
  [[ $setup == tcp ]] || $full || spokes=3 wanted=50
  set_sysctl h0 ipv4/conf/all/arp_evict_nocarrier 0
  log_every_event
  start_star "$spokes"
  ask all send $((spokes * 2))
  flows 16
  eventually "a lane on every rail" has_all_lanes "$spokes"
  drain
  flap_until $((wanted / 2))
  half=("$failovers" "$descriptors" "$heap" "$mapped")
  flap_until "$wanted"
  ! $full || logged 0 'replayed=[1-9]'
  eventually "no new descriptor" has_at_most_descriptors 0 "${half[1]}"
  figure "from failover ${half[0]} to $failovers: descriptors ${half[1]} to $descriptors," \
    "heap ${half[2]} to $heap, mapped ${half[3]} to $mapped"
  ((heap <= half[2] + $(short_or_full 100000 1000000))) || fail "the heap grows"
  finish
}
