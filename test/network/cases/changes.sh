# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# Rails that come late, or come back changed.

case_dead_at_start() {
  network 2 4
  local rail
  cut down h1 0
  cut silent h1 1
  readdress h1 2
  start
  run_traffic
  plug h1 0
  plug h1 1
  readdress h1 2 10.3.0.2/24
  for rail in 0 1 2; do carries 1 $rail; done
  for rail in 3 0 2; do survives down 1 $rail; done
  [[ $setup == tcp ]] || never_logged 1 'mode=sw'
  finish
}

# The rail dies after its first few packets, at each step of the set-up in turn.
case_failure_during_setup() {
  network 2 2
  need_firewall
  local packets
  for packets in 1 3 5 8; do
    firewall h1 "iifname rail0 numgen inc mod 1000000 >= $packets counter drop"
    start
    run_traffic
    eventually "dropped packets" firewall_has_matched h1
    firewall h1
    carries 1 0
    finish
  done
}

case_interface_made_again() {
  network 2 2
  start
  run_traffic
  carries 1 0
  ip link delete h1-rail0
  logged 1 "failover: .* rail=$(device 0) "
  flows
  # Its MAC address stays, as a card's does when its driver is loaded again.
  local mac
  mac=$(on h0 ip neigh show 10.1.0.2 dev rail0 | awk '{ print $3 }')
  ip link add h1-rail0 master sw-rail0 up type veth peer name rail0 address "$mac" netns "${pids[1]}"
  on h1 ip link set rail0 up
  readdress h1 0 10.1.0.2/24
  logged 1 "recovery: .* rail=$(device 0) "
  carries 1 0
  survives silent 1 1
  finish
}

case_address_change() {
  network 3 2
  spawn 0 h0
  spawn 1 h1
  introduce
  run_traffic
  carries 1 0
  readdress h1 0 10.1.0.77/24
  logged 0 "recovery: .* rail=$(device 0) "
  carries 1 0

  # The address in its file is stale now, and must not replace the new one.
  ask 0 connect 1
  survives silent 1 1

  # With no other path left, and then back to the first address.
  readdress h1 0 10.1.0.78/24
  flows 100
  readdress h1 0 10.1.0.2/24
  flows 100

  # Both ends move to another subnet, and tell each other over the other rail.
  plug h1 1
  carries 1 1
  readdress h0 0 10.9.0.1/24
  readdress h1 0 10.9.0.2/24
  carries 1 0

  # A newcomer that knows only stale addresses learns the new ones.
  drain
  spawn 2 h2
  collect 1 start
  readdress h2 0 10.9.0.3/24
  ranks=(1 2)
  ask 1 connect 2
  ask 2 connect 1
  ask all talk 1 2
  run_traffic
  survives silent 2 1
  finish
}

case_carrier_returns_to_a_hole() {
  network 2 2
  start
  run_traffic
  carries 1 1
  survives down 1 0
  count_logged 1 "recovery: .* rail=$(device 0) "
  local recoveries=$count
  ip link set h1-rail0 nomaster up
  flows 300
  never_logged 1 "recovery: .* rail=$(device 0) " $((recoveries + 1))
  plug h1 0
  logged 1 "recovery: .* rail=$(device 0) " $((recoveries + 1))
  carries 1 0
  finish
}

# The second goes while its traffic is still moving over from the first.
case_two_ports_together() {
  network 2 3
  local delay rail losses=0
  set_sysctl h1 ipv4/conf/all/arp_evict_nocarrier 0
  start
  run_traffic
  for delay in 0.0001 0.003; do
    for rail in 0 1 2; do carries 1 $rail; done
    { echo "link set h1-rail0 down" && nap $delay && echo "link set h1-rail1 down"; } | ip -batch -
    logged 1 'failover: .*carrier lost' $((losses += 2))
    flows
    plug h1 0
    plug h1 1
  done
  finish
}
