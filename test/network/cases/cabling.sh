# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# How hosts are cabled and addressed.

# Moves a host's second rail into the first one's subnet.
join_subnets() { # HOST
  readdress "$1" 1 "10.1.0.10${1#h}/24"
  plug "$1" 1 0
}

# Each interface answers ARP only for its own address.
separate_interfaces() { # HOST
  set_sysctl "$1" ipv4/conf/all/arp_ignore 1
  set_sysctl "$1" ipv4/conf/all/arp_announce 2
}

one_subnet() {
  local host
  for host; do
    separate_interfaces "$host"
    join_subnets "$host"
  done
}

add_container_bridge() { # HOST
  on "$1" ip -batch - <<END
link add docker0 up type bridge
address add 172.17.0.1/16 dev docker0
END
}

# Rail 0 falls silent and comes back. Then a rank's rail 1 loses its carrier.
start_and_cut_each_rail() { # RANK
  start
  run_traffic
  survives silent 1 0
  plug h1 0
  carries 1 0
  survives down "$1" 1
}

case_one_subnet() {
  network 2 2
  one_subnet h0 h1
  start_and_cut_each_rail 0
  finish
}

# By default any interface answers ARP, so packets arrive on the wrong one and are refused there.
case_one_subnet_with_arp_flux() {
  network 2 2
  join_subnets h0
  join_subnets h1
  start
  run_traffic
  kill -STOP "${pids[1]}"
  logged 0 'ucxft waiting: .*stopped'
  kill -CONT "${pids[1]}"
  flows
  udp_has_counted 0 NoPorts || udp_has_counted 1 NoPorts || fail "nothing was misdirected"
  finish
}

# The same names lead to different switches.
case_swapped_names() {
  network 2 2
  readdress h1 0 10.2.0.2/24
  readdress h1 1 10.1.0.2/24
  plug h1 0 1
  plug h1 1 0
  start
  run_traffic
  survives silent 1 0
  logged 0 "failover: .* rail=$(device 1) .* to=$(device 0)"
  finish
}

# Each address is then on the other subnet's switch.
case_swapped_cables() {
  network 2 2
  start
  run_traffic
  carries 1 0
  plug h1 0 1
  plug h1 1 0
  logged 0 'ucxft failover'
  flows
  finish
}

case_uneven_rails() {
  network 2 2
  one_subnet h0
  spawn 0 h0
  spawn 1 h1 "UCX_NET_DEVICES=$(device 0)"
  introduce
  run_traffic
  survives silent 0 0
  plug h0 0
  carries 0 0
  survives silent 0 1
  finish
}

case_crossed_pair() {
  network 2 2
  one_subnet h0 h1
  start
  run_traffic
  survives silent 0 0
  carries 1 1
  cut silent h1 1
  carries 1 0
  carries 0 1
  logged 1 "failover: .* rail=$(device 1) "
  finish
}

case_container_bridge() {
  network 2 2
  local host
  for host in h0 h1; do
    add_container_bridge $host
    on $host ip -batch - <<END
link add container master docker0 up type veth peer name inside
link set inside up
END
  done
  settings=("UCX_NET_DEVICES=^mgmt")
  start
  run_traffic
  survives silent 1 0
  # An outage tries every pair of interfaces, and the bridge's address leads each host to itself.
  cut silent h1 1
  logged 0 'ucxft waiting'
  plug h1 0
  flows
  finish
}

case_host_routes() {
  network 2 2
  local host rail
  for host in 0 1; do
    for rail in 0 1; do
      readdress h$host $rail "10.$((rail + 1)).0.$((host + 1))/32"
      on h$host ip route add "10.$((rail + 1)).0.$((2 - host))/32" dev rail$rail
    done
  done
  start_and_cut_each_rail 1
  finish
}

case_ipv6_only() {
  network 2 2
  local host rail
  for host in 0 1; do
    set_sysctl h$host ipv6/conf/all/disable_ipv6 0
    for rail in 0 1; do readdress h$host $rail "fd00:$rail::$((host + 1))/64" nodad; done
  done
  start_and_cut_each_rail 1
  readdress h1 0 fd00:0::77/64 nodad
  flows
  drain
  kill_and_time 1 0
}

case_many_interfaces() {
  network 2 2
  local pair
  for ((pair = 0; pair < 128; pair++)); do
    echo "link add a$pair up type veth peer name b$pair"
    echo "address add 172.20.$pair.1/24 dev a$pair"
    echo "address add 172.21.$pair.1/24 dev b$pair"
  done | on h0 ip -batch -
  spawn 0 h0 "UCX_NET_DEVICES=^mgmt"
  spawn 1 h1
  introduce
  never_logged 0 .
  run_traffic
  survives silent 0 0
  finish

  # Those that the user asked for are missed, in one line.
  spawn 0 h0 "UCX_NET_DEVICES=$(echo a{1..127} | tr ' ' ,)"
  introduce
  logged 0 'at most 16 rails, so 111 devices are not used'
  never_logged 0 . 2
  leave

  spawn 0 h0 "UCX_NET_DEVICES=$(echo {a,b}{0..127} | tr ' ' ,)"
  refuses_to_start 0 'UCX_NET_DEVICES has too many names.* 128'
}
