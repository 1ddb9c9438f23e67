# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# Healthy networks, and the ways to start the doctor.

doctor_healthy() {
  cluster 2 2
  is_healthy 4
  says '^ucxft doctor on 2 hosts$'
  says "proved $(device 0) to $(device 0) .* 1 of 1 pair"
  says "proved $(device 1) to $(device 1) .* 1 of 1 pair"
  local rail received
  while read -r rail received _; do
    ((received > 128 * 1024)) || fail "$rail received only $received bytes"
  done < <(testnet bytes h1)
}

# With the default settings, which take in every interface.
doctor_under_ucxft_run() {
  cluster 2 2
  add_container_bridge h0
  add_container_bridge h1
  on h0 ip link add spare up type veth peer name unplugged
  capture testnet launch "$ucxft" run mpirun -n 2 "$ucxft" doctor --json --timeout 15
  ends_with 0
  json_is ON protected
  json_is 3 independent_paths
  json_is '[]' findings
  json_is mgmt proved 0 rail
}

# Nine rails make each record several of PMI's values long.
doctor_mpich() {
  launcher=("$mpich_launcher")
  need "${launcher[0]}"
  cluster 3 9
  is_healthy 6
  says '^PROTECTED: Proved 9 or more .* each of 3 pairs'
}

doctor_infiniband() {
  cluster 2 2
  prepare all export SOFTNIC_LINK_LAYER=infiniband
  is_healthy
  cut silent h1 1
  doctor
  finds 'NOT PROTECTED' 'dead-path on h0, h1'
  says UCX_IB_PKEY
}

doctor_routed_and_ipv6() {
  cluster 2 2
  local host
  for host in 0 1; do
    set_sysctl h$host ipv6/conf/all/disable_ipv6 0
    readdress h$host 0 "fd00::$((host + 1))/64" nodad
    readdress h$host 1 "10.2.0.$((host + 1))/32"
    on h$host ip route add "10.2.0.$((2 - host))/32" dev rail1
  done
  is_healthy
  cut silent h1 1
  doctor
  finds 'NOT PROTECTED' 'dead-path on h0, h1'
}

doctor_many_hosts() {
  cluster 10 2
  prepare all export UCX_NET_DEVICES=rail0,rail1,rail9
  cut silent h4 1
  doctor --timeout 2
  finds 'NOT PROTECTED' 'dead-path on h4 (seen with h1, h3, h5, h7)' 'warning on all 10 hosts'
  says 'proved rail0 to rail0 .* 20 of 20 pairs'
  says 'proved rail1 to rail1 .* 16 of 20 pairs'
  says 'not available: rail9'
}

doctor_stuck_rank() {
  cluster 2 2
  prepare h1 set -- sleep 50
  doctor --wait 0.5
  ends_with 2
  complains 'gave up waiting for the other ranks'
}

doctor_alone() {
  cluster 1 2
  alone h0 doctor
  finds READY
  alone h0 doctor --wait 1MIN --timeout 0
  ends_with 2
  complains "--timeout: takes 0.1 to 3600 seconds, not '0'"
  UCX_FAILOVER_REQUIRE_PATHS=3 alone h0 info --settings
  says UCX_FAILOVER_REQUIRE_PATHS=3

  join_subnets h0
  alone h0 doctor
  finds 'NOT PROTECTED' 'arp on h0'

  prepare h0 export SLURM_STEP_NUM_TASKS=2
  alone h0 doctor
  ends_with 2
  complains --mpi=pmix
}

doctor_info() {
  cluster 1 3
  prepare all export UCX_TLS=rc_mlx5,tcp UCX_NET_DEVICES=mlx5_0:1,rail1,rail2,docker0
  prepare all export UCX_FAILOVER_BACKUP=rail1
  cut down h0 2
  add_container_bridge h0
  alone h0 info
  finds READY 'rail-down on h0'
  says '^ucxft [0-9.]+ with UCX [0-9.]+ on h0$'
  says '^mlx5_0:1 +rc_mlx5 +up +[0-9.]+ Gb/s +near +0 +data +token +.*self-test'
  says '^rail1 +tcp +up +10 Gb/s +near +[1-3] +backup +sw +.'
  says '^rail2 +tcp +down '
  says '^docker0 +tcp .* internal '
  says 'has 2 independent rails'

  prepare all export UCX_FAILOVER_MODE=sw UCX_NET_DEVICES=mlx5_0:1,rail0
  alone h0 info --json
  ends_with 0
  json_is sw rails 0 mode
  json_is 10.1.0.1 rails 0 address
  json_is rail0 rails 0 interface
  json_is 10.1.0.1 rails 1 address
  json_is OFF protected
  json_is shared-cable findings 0 fault

  alone h0 info --settings
  ends_with 0
  says '^UCX_FAILOVER_MODE=sw$'
  says '^UCX_RC_VERBS_SL=auto$'

  prepare all export UCX_FAILOVER_MODE=fast
  alone h0 info
  finds 'NOT PROTECTED' 'cannot-start on h0'
  says FAILOVER_MODE
}
