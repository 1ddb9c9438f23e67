# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# No path works, for a while or for good.

# Rail 0 last, or its traffic could fail over to rail 1 in between.
cut_all() { cut silent h1 1 && cut silent h1 0; }

# One rail keeps its packets through the outage, and delivers them after they have been replayed.
case_outage() {
  network 2 2
  local port seconds healed
  seconds=$(short_or_full 2 30)
  start
  run_traffic
  carries 1 0
  for port in h0-rail0 h1-rail0; do tc qdisc add dev $port root tbf rate 8bit burst 1600 limit 8mb; done
  cut down h1 1
  nap "$seconds"
  logged 0 'ucxft waiting: .*peer=h1:.* work="operations: [1-9]'
  never_logged 0 'ucxft waiting' $((2 + seconds / 30))
  healed=$(now_ms)
  plug h1 1
  flows 60
  figure "traffic flows $(($(now_ms) - healed)) ms after an outage of $seconds s"
  logged 0 'failover: .* replayed=[1-9]'
  for port in h0-rail0 h1-rail0; do
    [[ $(tc -s qdisc show dev $port) =~ backlog\ [1-9] ]] || fail "$port has kept nothing"
    tc qdisc change dev $port root tbf rate 10gbit burst 1mb limit 8mb
  done
  carries 1 0
  flows
  finish
}

case_timeout() {
  network 4 1
  settings=(UCX_FAILOVER_TIMEOUT=2s)
  start 4
  ask "1 2 3" talk 0
  ask all send 10
  flows 5
  drain
  cut silent h0 0
  ask "1 2 3" burst 1
  ask 1 send 10
  ask 2 flush
  ask 3 close
  logged 1 'waiting: .*peer=h0:.*no answer.*work="operations: [1-9]'
  logged 2 'waiting: .*peer=h0:.*flushes or closes: 1'
  logged 3 'waiting: .*peer=h0:.*flushes or closes: 1'
  query "1 2 3" complete
  local rank
  for rank in 1 2 3; do
    [[ ${replies[rank]} == "Endpoint timeout" ]] || fail "rank $rank got '${replies[rank]}'"
    logged $rank 'peer gone: .*UCX_FAILOVER_TIMEOUT'
    never_logged $rank 'ucxft waiting' 2
  done
  leave
}

# A peer that was slow is knocked at later than usual. Its last answer says nothing of this outage.
case_cut_after_overload() {
  network 2 1
  start 2
  ask 1 talk 0
  ask all send 10
  flows 5
  kill -STOP "${pids[0]}"
  nap 0.6
  kill -CONT "${pids[0]}"
  flows 1
  cut silent h0 0
  logged 1 'waiting: .*peer=h0:.*no answer'
  never_logged 1 'it answers on TCP'
  plug h0 0
  flows
  finish
}

# The sends complete into a hole, so only the close or the exit can see to their delivery.
case_send_and_leave() {
  network 2 2
  local ending
  for ending in close quit exit; do
    start
    run_traffic
    carries 1 1
    carries 1 0
    drain
    cut_all
    ask 0 burst 100
    ask 0 mark
    echo "$ending" >"$dir/0.in"
    nap 0.05
    plug h1 1
    collect 1 "$ending"
    if [[ $ending == close ]]; then
      ask 0 complete
      ask 0 quit
    fi
    wait "${pids[0]}" || fail "rank 0 ended with status $?"
    ranks=(1)
    ask 1 settle
    logged 0 'failover: .* replayed=[1-9]'
    never_logged 0 ' ERROR '
    leave
    plug h1 0
  done
}

# The close comes at each stage of the rail's return in turn.
case_close_racing_reconnect() {
  network 2 1
  local delay
  set_sysctl h1 ipv4/conf/all/arp_evict_nocarrier 0
  start
  for delay in 0.0001 0.001 0.002 0.004 0.008 0.016; do
    run_traffic
    cut down h1 0
    ask all mark
    plug h1 0 &
    nap $delay
    ask all close
    wait $!
    ask all settle
    ask all connect 0 1
  done
  logged 1 'ucxft failover' 3
  finish
}
