# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # harness.sh has the variables
# Strangers at our ports, and a process that runs out of something.

# Sets 'descriptors', 'heap' and 'mapped'.
read_usage() { query "$1" usage && read -r descriptors heap mapped <<<"${replies[$1]}"; } # RANK
has_at_most_descriptors() { read_usage "$1" && ((descriptors <= $2)); }                   # RANK COUNT

ports_of_h0() { # -t|-u
  on h0 ss "$1" --listening --numeric --no-header | awk '{ sub(/.*:/, "", $4); print $4 }'
}

case_strangers() {
  network 3 1
  spawn 0 h0
  spawn 1 h1
  introduce
  run_traffic
  read_usage 0
  local usual=$descriptors
  head -c 3000 "$UCXFT_BUILD/bin/net_peer" | tr -d '\0' >"$dir/junk"

  # Junk of many lengths, then more idle connections than a port keeps.
  # shellcheck disable=SC2016 # the other shell expands it
  on h2 bash -c '
    junk=$(<"$1") junk=$junk$junk$junk
    trap "" PIPE
    for ((size = 1; size < 1400; size += 1 + size / 8)); do
      for port in $2; do printf %s "${junk:0:size}" >/dev/tcp/10.1.0.1/$port; done
      for port in $3; do printf %s "${junk:0:size}" >/dev/udp/10.1.0.1/$port; done
    done 2>/dev/null
    for port in $2; do
      for ((idle = 0; idle < 400; idle++)); do exec {fd}<>/dev/tcp/10.1.0.1/$port || exit; done
    done
    touch "$1.sent"
    exec sleep 60' - "$dir/junk" "$(ports_of_h0 -t)" "$(ports_of_h0 -u)" &
  eventually "the junk" test -e "$dir/junk.sent"
  flows
  has_at_most_descriptors 0 $((usual + 2 * 128 + 8)) || fail "rank 0 has $descriptors descriptors"
  eventually "idle connections to be dropped" has_at_most_descriptors 0 "$usual"

  # A process of another job, whose peer had these ports, and one with a wrong secret.
  forge 0 8 id
  forge 0 9 secret
  spawn 2 h2
  collect 1 start
  ask 2 connect 8 9
  ask 2 talk 8 9
  ask 2 send 50
  [[ $setup != tcp ]] || logged 2 'peer gone: .*nothing listens'
  logged 2 'ucxft waiting'
  flows
  never_logged 0 .
  eventually "no trace of them" has_at_most_descriptors 0 "$usual"
  finish
}

expect_refusals() { # RANK WHAT
  query "$1" "exhaust_$2"
  ((replies[$1] > 0)) || fail "a worker was made with no $2"
  figure "${replies[$1]} limits on $2 were refused"
}

case_no_descriptors() {
  network 2 1
  start
  run_traffic
  prlimit --pid "${pids[1]}" --nofile=5:
  cut down h1 0
  logged 1 'ucxft failover|waiting'
  plug h1 0
  logged 1 'Too many open files'
  prlimit --pid "${pids[1]}" --nofile=1024:
  flows
  finish

  start 1
  expect_refusals 0 descriptors
  logged 0 'ERROR .*Too many open files'
  leave
}

case_no_memory() {
  network 2 1
  spawn 0 h0
  spawn 1 h1
  collect 2 start
  # Before it has a peer, as a knock's socket would pass for a leak.
  expect_refusals 1 memory
  connect_all
  run_traffic
  drain
  ask 1 receive 0
  read_usage 1
  prlimit --pid "${pids[1]}" --as="$mapped":
  ask 0 burst 100000
  query 0 reported 1
  logged 1 'no memory'
  prlimit --pid "${pids[1]}" --as=unlimited:
  leave
}

case_no_locked_memory() {
  network 1 1
  spawn 0 h0 prlimit --memlock=65536: setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock
  refuses_to_start 0 'ulimit -l'
}
