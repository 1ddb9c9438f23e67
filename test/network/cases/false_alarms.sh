# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# What is slow, and must not be taken for broken.

# Both ends log each failover.
no_storm() { # WHAT MOST_LINES
  local lines
  lines=$(cat "$dir"/*.log | grep -c 'ucxft failover') || true
  figure "$1: $lines failover lines in ${#ranks[@]} processes"
  ((lines <= $2)) || fail "that is a storm"
}

limit_port() { tc qdisc add dev "$1" root tbf rate "$2" burst 16kb limit "$3"; } # PORT RATE QUEUE

was_limited() { # PORT
  [[ $(tc -s qdisc show dev "$1") =~ overlimits\ [1-9] ]] || fail "$1 never reached its limit"
}

# Its queue delays packets by many times UCX_FAILOVER_SUSPECT, while the other rail answers at once.
case_slow_rail() {
  network 2 2
  limit_port h0-rail0 20mbit 1mb
  limit_port h1-rail0 20mbit 1mb
  start
  run_traffic
  nap "$(short_or_full 2 20)"
  flows
  was_limited h1-rail0
  no_storm "one rail limited to 20 Mbit/s" 8
  finish
}

# Many processes on one host, and all of them talk to rank 0 on another.
start_star() { # SPOKES
  local rank spokes=()
  spawn 0 h0
  for ((rank = 1; rank <= $1; rank++)); do
    spawn "$rank" h1
    spokes+=("$rank")
  done
  ranks=(0 "${spokes[@]}")
  collect "${#ranks[@]}" start
  ask 0 connect "${spokes[@]}"
  ask "${spokes[*]}" connect 0
  ask all talk "${ranks[@]}"
}

# The senders want several times what the receiver's ports carry, whose queues overflow.
case_incast() {
  network 2 2
  log_every_event
  local senders rate
  senders=$(short_or_full 6 32)
  rate=$((senders * 12))mbit
  limit_port h0-rail0 "$rate" 512kb
  limit_port h0-rail1 "$rate" 512kb
  start_star "$senders"
  ask "${ranks[*]:1}" send 2
  ask 0 flow 20
  nap "$(short_or_full 1.5 20)"
  ask 0 flow 20
  was_limited h0-rail0
  no_storm "$senders to 1" $((8 * senders))
  finish
}

case_full_receiver() {
  network 2 2
  settings=(UCX_MAX_UNEXPECTED=256k)
  start
  run_traffic
  ask 1 receive 0
  nap 1
  read_bytes 1 0
  local before=$bytes
  nap "$(short_or_full 0.5 20)"
  # Its own sends are still acknowledged. A sender that was let go on would bring 8 MB a second.
  ! has_received 1 0 $((before + $(short_or_full 200000 8000000))) || fail "the sender was not held back"
  ask 1 receive 1
  flows 100
  no_storm "a full receiver" 4
  never_logged 0 'ucxft waiting'
  finish
}

# It runs for a moment now and then, as under a CPU quota. Each thread stops wherever it is.
case_starved_peer() {
  network 2 2
  local turn turns
  turns=$(short_or_full 30 600)
  start
  run_traffic
  for ((turn = 0; turn < turns; turn++)); do
    kill -STOP "${pids[turn % 5 == 0]}"
    nap "0.0$((1 + turn % 9))"
    kill -CONT "${pids[@]}"
    nap 0.001
  done
  flows
  no_storm "$turns stops of 10 to 90 ms" 6
  finish
}
