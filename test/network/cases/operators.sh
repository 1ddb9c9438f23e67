# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# What an operator sees and steers: status, drain, backup rails, ports and logs.

ucxft=$UCXFT_BUILD/bin/ucxft

answers() { # STATUS PATTERN COMMAND...
  local status=0
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output =~ $2 ]]
}

must_answer() { answers "$@" || fail "expected status $1 and '$2' from ${*:3}, and got: $output"; }
shows() { eventually "'$(device "$2") +$3' in $1's status" answers 0 "$(device "$2") +$3" on "$1" "$ucxft" status; } # HOST RAIL PATTERN

# The job's traffic goes on, and that rail gets no more than a few probes.
is_spared() { # RANK RAIL
  read_bytes "$1" "$2"
  local before=$bytes
  flows 200
  ! has_received "$1" "$2" $((before + 20000)) || fail "rail$2 carried $((bytes - before)) bytes"
}

case_status() {
  network 2 2
  must_answer 0 'No job' on h0 "$ucxft" status
  settings=(PMIX_NAMESPACE=$'a"b\\c\e[2J')
  start
  run_traffic
  shows h1 0 'up +[a-z_5]+/(sw|token) +[0-9.]+ [kM]B +[0-9.]+ [kM]B +0 +-'
  [[ $output == 'job a?b\c?[2J: net_peer, user root, 1 process'* ]] || fail "it printed: $output"
  survives down 1 0
  shows h1 0 'down .* 1 +carrier lost, to h0:[0-9]+, [0-9]+ s ago'
  shows h0 0 'degraded '
  must_answer 0 '"failovers":1,"last_cause":"carrier lost".*"state":"down"' on h1 "$ucxft" status --json
  must_answer 0 'ucxft_rail_failovers_total\{job_id="a\?b\\\\c\?\[2J",user="root",rail="'"$(device 0)"'"\} 1' \
    on h1 "$ucxft" status --prometheus
  must_answer 0 'B/s\)' on h1 "$ucxft" status --watch --interval 50ms --count 2
  must_answer 125 "no job 'other'" on h1 "$ucxft" status --job other
  plug h1 0
  shows h0 0 'up '
  finish
  logged 1 "ucxft summary: host=h1 rail=$(device 0) failovers=1 peers=h0 last_cause=\"carrier lost\""
  must_answer 0 'No job' on h1 "$ucxft" status
}

case_status_of_a_stopped_job() {
  network 2 2
  start
  kill -STOP "${pids[1]}"
  must_answer 0 "process ${pids[1]}: it does not answer" on h1 "$ucxft" status
  must_answer 1 'does not answer.*rail0 may still be in use' on h1 "$ucxft" drain rail0
  kill -CONT "${pids[1]}"
  run_traffic
  query 1 fork
  local child=${replies[1]}
  finish
  must_answer 0 '^No job uses ucxft on this host.$' on h1 "$ucxft" status
  kill "$child"
}

case_drain() {
  network 2 2
  start
  run_traffic
  carries 1 0
  must_answer 125 "no job uses a rail named 'rial0'. In use: $(device 0), $(device 1)" on h1 "$ucxft" drain rial0
  must_answer 1 'will not drain .* last path to h0' on h1 "$ucxft" drain "$(device 0),$(device 1)"
  must_answer 0 'drained in 1 job' on h1 "$ucxft" drain "$(device 0)"
  is_spared 0 0
  is_spared 1 0
  must_answer 1 'last path to h0' on h1 "$ucxft" drain "$(device 1)"
  must_answer 1 'last path to h1' on h0 "$ucxft" drain "$(device 1)"
  shows h1 1 'up '

  # The maintenance itself is no event.
  cut down h1 0
  flows
  shows h1 0 'drained .* 0 +-'
  plug h1 0
  eventually "both lanes" has_lanes 1 2
  never_logged 0 'ucxft (failover|recovery)'
  never_logged 1 'ucxft (failover|recovery)'

  must_answer 0 'back in service in 1 job' on h1 "$ucxft" undrain "$(device 0)"
  carries 0 0
  carries 1 0

  # It is still better than no path.
  must_answer 0 'drained' on h1 "$ucxft" drain "$(device 0)"
  survives down 1 1
  shows h1 0 'draining '
  finish
}

has_lanes() { query "$1" lanes && ((replies[$1] == $2)); } # RANK COUNT

case_drain_beside_a_dead_path() {
  network 2 2
  cut silent h1 1
  start
  run_traffic
  must_answer 1 'last path to h0' on h1 "$ucxft" drain "$(device 0)"
  shows h1 1 'degraded '
  finish
}

# Nothing is sent, so the lane on the dead rail looks healthy.
case_drain_beside_an_idle_dead_path() {
  network 2 2
  start
  run_traffic
  eventually "both lanes" has_lanes 1 2
  drain
  nap 0.3
  cut silent h0 1
  must_answer 1 'will not drain .* path to h0' on h1 "$ucxft" drain "$(device 0)" --timeout 0.3
  shows h1 0 'up '
  plug h0 1
  eventually "a drain" answers 0 drained on h1 "$ucxft" drain "$(device 0)"

  # The last resort is news, even if nothing was on its way.
  cut down h1 1
  logged 1 "ucxft failover: .* rail=$(device 1) "
  cut down h1 0
  plug h1 1
  logged 1 "ucxft failover: .* rail=$(device 0) "
  finish
}

# A neighbour that has only rail0 keeps the drain from ending. Then the other path goes.
case_drain_is_taken_back() {
  network 2 2
  spawn 0 h0
  spawn 1 h1
  spawn 2 h1 UCX_NET_DEVICES=rail0
  introduce
  run_traffic
  local command=(on h1 "$ucxft" drain rail0 --job "pid-${pids[1]}" --timeout)
  eventually "a drain that goes on" answers 1 'rail0 is still draining' "${command[@]}" 0.3
  must_answer 0 'back in service in 2 jobs' on h1 "$ucxft" undrain rail0
  "${command[@]}" "$patience" >"$dir/drain.log" 2>&1 &
  local drain=$!
  eventually "a drain under way" answers 0 'rail0 +draining' on h1 "$ucxft" status
  cut down h1 1
  ! wait $drain || fail "it has drained the last path"
  logged drain 'will not drain rail0: .* last'
  must_answer 0 'rail0 +(up|degraded) ' on h1 "$ucxft" status --job "pid-${pids[1]}"
  finish
}

case_drain_takes_the_whole_cable() {
  network 2 2
  settings=("UCX_TLS=rc_mlx5,tcp" "UCX_NET_DEVICES=mlx5_0:1,mlx5_1:1,rail0,rail1")
  start
  run_traffic
  must_answer 0 drained on h1 "$ucxft" drain mlx5_0
  must_answer 0 'rail0 +drained' on h1 "$ucxft" status
  must_answer 1 'last path' on h1 "$ucxft" drain rail1
  is_spared 1 0
  finish

  # Also by the name of an interface that the job does not use itself.
  settings=()
  start
  run_traffic
  must_answer 0 'drained in 1 job' on h1 "$ucxft" drain rail0
  shows h1 0 'drained '
  finish
}

case_other_users() {
  network 2 2
  local owner=(setpriv --reuid 1001 --regid 1001 --clear-groups)
  local stranger=(setpriv --reuid 1002 --regid 1002 --clear-groups)
  "${owner[@]}" "$ucxft" --version &>/dev/null ||
    { echo "skipped: it needs root, and a build that other users can read" && exit "$skipped"; }
  chmod -R a+rwX "$dir"
  umask 0
  spawn 0 h0
  spawn 1 h1 "${owner[@]}"
  introduce
  run_traffic
  must_answer 0 'No job of yours' on h1 "${stranger[@]}" "$ucxft" status
  must_answer 0 'drained in 0 jobs of yours' on h1 "${stranger[@]}" "$ucxft" drain rail0

  # The command does not even ask. The worker must refuse all the same.
  local socket
  socket=$(grep -o 'ucxft/1001/.*' "/proc/${pids[1]}/net/unix")
  must_answer 0 '^\{"error":"permission denied","version":1\}$' \
    on h1 "${stranger[@]}" "$UCXFT_BUILD/bin/status_client" "$socket" '{"request":"drain","rails":["rail0"]}'
  for request in '' '{' '[]' '{"request":7}' '{"request":"explode"}' '{"request":"drain","rails":1}'; do
    must_answer 0 '^\{"error":' on h1 "${owner[@]}" "$UCXFT_BUILD/bin/status_client" "$socket" "$request"
  done
  shows h1 0 'up '

  must_answer 0 'drained in 1 job of yours' on h1 "${owner[@]}" "$ucxft" drain rail0
  must_answer 0 'back in service in 1 job$' on h1 "$ucxft" undrain rail0
  finish
}

case_backup_rail() {
  network 2 2
  spawn 0 h0
  spawn 1 h1 "UCX_FAILOVER_BACKUP= $(device 0) , eth9"
  introduce
  logged 1 'UCX_FAILOVER_BACKUP names eth9, which is not'
  run_traffic
  shows h1 0 'up \(backup\) '
  is_spared 0 0
  is_spared 1 0
  survives silent 1 1
  carries 1 0
  plug h1 1
  carries 1 1
  is_spared 1 0
  finish
}

case_port_range() {
  network 2 2
  need_firewall
  local host range rules='tcp flags syn / syn,ack tcp dport != 7000-7003 counter drop'
  # The software card's packets are UDP too.
  [[ $setup != tcp ]] || rules+='; udp dport != 7000-7003 counter drop'
  for host in h0 h1; do firewall $host "$rules"; done
  settings=('UCX_TCP_PORT_RANGE=7000 - 7003')
  # Twice, as the first job must leave its ports free.
  for _ in 1 2; do
    plug h1 0
    start
    run_traffic
    survives down 1 0
    finish
  done
  for host in h0 h1; do ! firewall_has_matched $host || fail "a port outside the range was used"; done
  spawn 0 h0 UCX_TCP_PORT_RANGE=7000
  refuses_to_start 0 'no port of UCX_TCP_PORT_RANGE=7000-7000 can be had'
  for range in 7003-7000 7000:7003 0-9 70000 7000-; do
    spawn 0 h0 "UCX_TCP_PORT_RANGE=$range"
    refuses_to_start 0 PORT_RANGE
  done
}

# One cable, and a failover for each of many peers.
case_flood_of_events() {
  network 3 2
  local rank peers=({2..41})
  spawn 0 h0
  spawn 1 h1 "UCX_LOG_FILE=$dir/file.log" UCX_LOG_LEVEL=diag
  for rank in "${peers[@]}"; do spawn "$rank" h2; done
  collect ${#pids[@]} start
  ranks=("${!pids[@]}")
  ask "0 1" connect "${peers[@]}"
  ask "0 1" talk "${peers[@]}"
  ask "${peers[*]}" connect 0 1
  ask "${peers[*]}" talk 0 1
  drain
  for rank in 0 1; do eventually "all lanes" has_lanes $rank 80; done
  cut down h0 0
  cut down h1 0
  shows h0 0 'down .* 40 +carrier lost'
  # Errors get through a flood of warnings.
  ask 0 send 50
  kill -KILL "${pids[@]:2:30}"
  logged 0 'ERROR +ucxft peer gone' 30
  ranks=(0 1 "${peers[@]:30}")
  leave
  logged file 'WARN +ucxft failover:.* cause="carrier lost"'
  logged file 'ucxft failover:.* cause="carrier lost"' 40
  never_logged 1 ucxft
  logged 0 'too many events'
  never_logged 0 'ucxft failover:' 40
  logged 0 'ucxft summary: host=h0 rail=rail0 failovers=40 peers=h2 last_cause="carrier lost"'
}
