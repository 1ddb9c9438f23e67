# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# Faults in addresses, firewalls and switches.

doctor_arp() {
  cluster 2 2
  join_subnets h0
  join_subnets h1
  doctor
  finds 'NOT PROTECTED' 'arp on h0, h1'
  is_cured_on h0 h1
}

doctor_reverse_path() {
  cluster 2 2
  one_subnet h0 h1
  set_sysctl h1 ipv4/conf/all/rp_filter 1
  doctor
  finds 'NOT PROTECTED' 'reverse-path on h1'
  says 'net.ipv4.conf.rail1.rp_filter=2'
  on h0 ip neighbour flush all
  is_cured_on h1
}

# A table for each address is the other way to keep two interfaces apart.
doctor_source_routing() {
  cluster 2 2
  local host
  for host in 0 1; do
    join_subnets h$host
    set_sysctl h$host ipv4/conf/all/rp_filter 1
    set_sysctl h$host ipv4/conf/all/arp_filter 1
    on h$host ip route add 10.1.0.0/24 dev rail1 table 7
    on h$host ip rule add from 10.1.0.10$host table 7 || skip "the kernel has no routing rules"
  done
  is_healthy
}

doctor_swapped_cables() {
  cluster 2 2
  plug h1 0 1
  plug h1 1 0
  doctor
  says '^misdirected on .*h1'
  says 'Packets for rail0 arrive on rail1'
  says 'Packets for rail1 arrive on rail0'
  ends_with 1
}

doctor_duplicate_address() {
  cluster 3 2
  readdress h2 1 10.2.0.2/24
  doctor
  finds 'NOT PROTECTED' 'duplicate-address on h1, h2'
  says '10.2.0.2 is the address of 2 interfaces'

  # Now the other holder is outside the job. It wins every race, as h1 neither answers nor asks.
  local mac
  mac=$(on h2 cat /sys/class/net/rail1/address)
  on h0 ip neighbour flush dev rail1
  set_sysctl h1 ipv4/conf/rail1/arp_ignore 8
  on h1 ip neighbour replace 10.2.0.1 dev rail1 lladdr "$(on h0 cat /sys/class/net/rail1/address)"
  launch_doctor 2 --timeout 1
  finds 'NOT PROTECTED' 'duplicate-address on h1 (seen with h0)'
  says "Another machine, $mac, answers for 10.2.0.2"
}

# Each rail has a firewall of another kind.
doctor_firewall() {
  cluster 2 4
  need_firewall
  firewall h1 'iifname rail0 tcp flags == syn drop; iifname rail1 meta l4proto udp drop
    iifname rail2 drop; iifname rail3 tcp flags == syn reject with tcp reset'
  doctor
  local heading='firewall on h1 (seen with h0)'
  finds 'NOT PROTECTED' "$heading" "$heading" "$heading" "$heading"
  says 'keeps TCP from reaching rail0'
  says 'keeps UDP from reaching rail1'
  says 'keeps TCP and UDP from reaching rail2'
  says 'keeps TCP from reaching rail3'
  says 'set UCX_TCP_PORT_RANGE'
  says '^    iptables -I INPUT -i rail1 -p udp -j ACCEPT$'
}

# As firewalld does by default, between hosts that already know each other's MAC addresses.
doctor_firewall_rejects() {
  cluster 2 2
  need_firewall
  is_healthy
  local host
  for host in h0 h1; do
    firewall $host 'iifname rail1 meta l4proto { tcp, udp } reject with icmpx admin-prohibited'
  done
  doctor
  finds 'NOT PROTECTED' 'firewall on h0, h1'
}

doctor_port_range() {
  cluster 2 2
  need_firewall
  firewall h1 'iifname != "rail*" accept; th dport 7000-7019 accept; tcp flags == syn drop
    meta l4proto udp drop'
  prepare all export UCX_TCP_PORT_RANGE=7000-7019
  is_healthy
  prepare all export UCX_TCP_PORT_RANGE=8000-8019
  doctor
  finds 'NOT PROTECTED' 'firewall on h1 (seen with h0)' 'firewall on h1 (seen with h0)'
  says 'rail0 -p tcp --dport 8000:8019 -j ACCEPT && .* -p udp --dport 8000:8019'

  prepare h1 export UCX_TCP_PORT_RANGE=7000-7002
  doctor
  finds 'NOT PROTECTED' 'cannot-start on h1'
  says 'three ports for each rail'
}

# The software card's packets are UDP from port 4791 up, as a switch sees a real one's.
doctor_roce_filtered() {
  cluster 2 2
  need_firewall
  firewall h1 'iifname rail1 udp dport 4791-5046 drop'
  doctor
  finds 'NOT PROTECTED' 'lane-fails on h0, h1'
  says "$(label 1) reaches its peers"
}

doctor_mtu_mismatch() {
  cluster 3 2
  on h2 ip link set rail1 mtu 9000
  launch_doctor 3 --timeout 15
  finds PROTECTED 'mtu-mismatch on h2'
  says 'rail1 has an MTU of 9000, but others in 10.2.0.0/24 have 1500'
  is_cured_on h2
}

doctor_switch_mtu() {
  cluster 2 2 --mtu 9000
  ip link set h1-rail1 mtu 1500
  doctor
  finds 'NOT PROTECTED' 'switch-mtu on h0, h1'
  says 'behind rail1 drops packets of 9000 bytes, though it passes 1500'
  is_cured_on h0 h1
}

doctor_dead_path() {
  cluster 3 2
  cut silent h1 1
  doctor --json
  ends_with 1
  json_is OFF protected
  json_is 1 independent_paths
  json_is dead-path findings 0 fault
  json_is '[ "h1" ]' findings 0 hosts
  json_is '[ "h0", "h2" ]' findings 0 peers
}

doctor_no_path() {
  cluster 2 2
  cut silent h1 0
  testnet fault oneway h0 rail1
  doctor
  finds 'NOT PROTECTED' 'dead-path on h0, h1' 'dead-path on h0, h1'
  says "$(label 0) has a carrier, but nothing passes"
  says 'in the worst case none'
}
