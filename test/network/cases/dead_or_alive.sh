# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# What tells a dead peer from a stopped one and from a firewall.

# UCX_FAILOVER_TIMEOUT is far beyond our patience, so only the death can cause the report.
kill_and_time() { # VICTIM RANKS
  local killed rank
  killed=$(now_ms)
  kill -KILL "${pids[$1]}"
  wait "${pids[$1]}" 2>/dev/null || true
  query "$2" reported "$1"
  for rank in "${!replies[@]}"; do
    ((replies[rank] >= killed)) || fail "rank $rank was told before the kill"
    figure "rank $rank was told after $((replies[rank] - killed)) ms"
  done
}

# To the victim, rank 0 is sending, rank 1 has fallen idle, and rank 2 has never said a word.
three_acquaintances() {
  network 4 2
  start 4
  ask 2 talk 0 1
  ask 3 talk 0 1
  ask all send 10
  flows 10
  drain
  ask 1 talk 0 2
  ask 3 talk 0
  ask all send 10
  flows 10
}

case_killed_peer() {
  three_acquaintances
  kill_and_time 3 "0 1 2"
  logged 0 'peer gone: .*peer=h3:.*nothing listens'
  logged 1 'peer gone: .*peer=h3:.*nothing listens'
  ranks=(0 1 2)
  ask all talk 0 1 2
  flows 10
  drain
  never_logged 0 'peer gone' 2
  leave
}

case_killed_neighbour() {
  network 1 1
  settings=(UCX_TLS=sm)
  local rank
  for rank in 0 1 2; do spawn $rank h0; done
  introduce
  ask "0 2" talk 0 2
  ask "0 2" burst 1
  ask "0 2" mark
  ask "0 2" settle
  kill_and_time 2 "0 1"
}

case_stopped_peer() {
  three_acquaintances
  local seconds rank
  seconds=$(short_or_full 2 60)
  kill -STOP "${pids[3]}"
  nap "$seconds"
  logged 0 'waiting: .*peer=h3:.*its process is stopped'
  ask "1 2" flow 10
  kill -CONT "${pids[3]}"
  flows 10
  no_storm "a peer stopped for $seconds s" 6
  finish
}

case_dead_before_contact() {
  network 2 2
  spawn 0 h0
  spawn 1 h1
  collect 2 start
  kill -KILL "${pids[1]}"
  wait "${pids[1]}" 2>/dev/null || true
  ranks=(0)
  ask 0 connect 1
  ask 0 talk 1
  ask 0 send 10
  if [[ $setup == tcp ]]; then
    logged 0 'peer gone: .*nothing listens'
  else
    # No packet has ever shown that this address is the peer's host.
    logged 0 'waiting: .*a host at its address refuses connections'
    never_logged 0 'peer gone'
  fi
}

case_firewalled_interface() {
  network 2 2
  need_firewall
  local verdict
  for verdict in drop reject; do
    firewall h1 "iifname rail0 counter $verdict"
    start
    run_traffic
    firewall_has_matched h1 || fail "the firewall saw nothing"
    firewall h1
    carries 1 0
    survives silent 1 1
    finish
    plug h1 1
  done
}

# Its ICMP errors are those of a host on which the peer has died.
case_firewall_rejects() {
  network 2 2
  need_firewall
  start
  run_traffic
  carries 1 0
  firewall h1 "iifname rail0 reject"
  logged 0 "failover: .* rail=$(device 0) "
  flows
  firewall h1 "reject"
  logged 0 'ucxft waiting'
  [[ $setup != tcp ]] || logged 0 'waiting: .*a firewall rejects us'
  firewall h1
  flows

  # New connections are reset, as on the host of a dead peer, but the lanes go on working.
  carries 1 0
  drain
  firewall h1 "tcp flags syn / syn,ack counter reject with tcp reset"
  nap 1
  [[ $setup == tcp ]] || firewall_has_matched h1 || fail "the firewall saw nothing"
  run_traffic
  finish
}

case_firewall_blocks_one_protocol() {
  network 4 1
  need_firewall
  firewall h1 "meta l4proto udp drop"
  firewall h2 "meta l4proto udp reject"
  firewall h3 "meta l4proto tcp drop"
  start 4
  ask "1 2 3" talk 0
  ask 0 send 10
  logged 0 'waiting: .*peer=h1:.*answers on TCP and not on UDP'
  logged 0 'waiting: .*peer=h2:.*a firewall rejects UDP'
  logged 0 'waiting: .*peer=h3:.*UDP gets through and TCP does not'
  local host
  for host in h1 h2 h3; do firewall $host; done
  ask all send 10
  flows 10

  # Lanes that exist need no UDP.
  firewall h0 "meta l4proto udp drop"
  flows 50
  firewall h0
  finish
}
