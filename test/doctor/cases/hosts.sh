# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# Faults in a host's settings and hardware.

doctor_versions() {
  cluster 3 2
  prepare h1 "first='$UCXFT_BUILD/lib/libother_ucx.so'"
  launch_doctor 3 --timeout 15
  finds PROTECTED 'ucx-version on h1'
  says 'UCX 0.0.1 runs here'
  prepare h0 "first='$UCXFT_BUILD/lib/libother_ucxft.so'"
  doctor
  finds 'NOT PROTECTED' 'ucxft-version on h0'
  says 'ucxft 0.0.1 runs here'
}

lock_at_most() { # HOST BYTES
  prepare "$1" "wrapper='prlimit --memlock=$2: setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock'"
}

# Only RDMA needs it.
doctor_locked_memory() {
  cluster 2 2
  lock_at_most h1 65536
  if [[ $setup == tcp ]]; then
    is_healthy
    return
  fi
  doctor
  finds 'NOT PROTECTED' 'locked-memory on h1' 'cannot-start on h1'
  says 'only 64 KiB'
  says '^    ulimit -l unlimited$'

  # Enough to start, which the library does not complain of.
  prlimit --memlock=$((8 << 20)): true || skip "the hard limit is lower"
  prepare h1 export UCX_TLS=rc_verbs UCX_NET_DEVICES=mlx5_0:1
  lock_at_most h1 $((8 << 20))
  alone h1 doctor
  finds 'NOT PROTECTED' 'locked-memory on h1' 'too-few-paths on h1'
}

doctor_no_carrier() {
  cluster 2 3
  cut down h1 1
  launch_doctor 2 --timeout 15
  finds PROTECTED 'rail-down on h1'
  says "$(label 1) has no carrier"
  cut down h0 0
  doctor --timeout 0.5
  finds 'NOT PROTECTED' 'rail-down on h0' 'rail-down on h1'
}

# The name is one that a shell would run.
doctor_switched_off() {
  cluster 2 2
  # shellcheck disable=SC2016
  local name='a$(false);'\''b'
  prepare h1 export UCX_NET_DEVICES=^mgmt
  on h1 ip link set rail1 down name "$name"
  doctor
  finds 'NOT PROTECTED' 'rail-down on h1'
  is_cured_on h1
}

doctor_one_path() {
  cluster 3 2
  prepare h2 export "UCX_NET_DEVICES=$(device 0)"
  launch_doctor 3 --timeout 15
  finds 'NOT PROTECTED' 'too-few-paths on h2 (seen with h0, h1)'
  says "only one independent path, over $(device 0)"
  says 'for 2 of 3 pairs'
}

# The ports of a card are functions of one PCI device.
give_card() { # HOST RAIL...
  local rail
  on "$1" mount -t tmpfs tmpfs /sys/class/net
  for rail in "${@:2}"; do
    on "$1" mkdir "/sys/class/net/"{"rail$rail","0000:3b:00.$rail"}
    on "$1" ln -s "../0000:3b:00.$rail" "/sys/class/net/rail$rail/device"
  done
}

# 'ucxft run' does not count the second either.
doctor_card_and_tunnel() {
  cluster 1 2
  give_card h0 0
  alone h0 doctor
  finds 'NOT PROTECTED' 'too-few-paths on h0'
  says 'Only rail0 leads off this host'
}

doctor_shared_card() {
  cluster 2 2
  give_card h1 0 1
  launch_doctor 2 --timeout 15
  finds PROTECTED 'shared-card on h1'
}

doctor_shared_cable() {
  cluster 2 1
  prepare all export UCX_NET_DEVICES=rail0,second
  local host
  for host in 0 1; do
    on h$host ip link add second link rail0 up type macvlan || skip "the kernel has no macvlan"
    on h$host ip address add "10.9.0.$((host + 1))/24" dev second
    separate_interfaces h$host
  done
  launch_doctor 2 --timeout 15
  finds 'NOT PROTECTED' 'shared-cable on h0, h1'
  says 'proved second to second'
}
