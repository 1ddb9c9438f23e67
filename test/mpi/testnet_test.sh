#!/usr/bin/env bash
# Each fault of the test network does what it says on this kernel.
set -euo pipefail

# shellcheck source=contrib/lib/common.sh
source "$(dirname "$0")/../../contrib/lib/common.sh"

# A datagram to a closed port shows in the receiver's counters, so nothing has to listen.
datagrams_at() { testnet exec "$1" cat /proc/net/snmp | awk '/^Udp: [0-9]/ { print $3 }'; }

crosses() { # FROM TO ADDRESS
  local before
  before=$(datagrams_at "$2")
  testnet exec "$1" bash -c "echo >/dev/udp/$3/9" 2>/dev/null || true
  sleep 0.1
  (($(datagrams_at "$2") > before)) && echo yes || echo no
}

expect() { # WHAT EXPECTED
  local seen
  seen="in=$(crosses h1 h0 10.1.0.1) out=$(crosses h0 h1 10.1.0.2)"
  seen+=" carrier=$(testnet exec h0 cat /sys/class/net/rail0/carrier)"
  echo "$1: $seen"
  [[ $seen == "$2" ]] || die "expected $2"
  [[ $(crosses h0 h1 10.2.0.2) == yes ]] || die "the other rail failed too"
}

expect_fault() { # KIND EXPECTED
  testnet fault "$1" h0 rail0
  expect "$@"
  testnet heal h0 rail0
  testnet exec h0 ip neighbour flush dev rail0 # or the next ARP request would be a second away
  expect healed "in=yes out=yes carrier=1"
}

expect healthy "in=yes out=yes carrier=1"
expect_fault silent "in=no out=no carrier=1"
expect_fault oneway "in=no out=yes carrier=1"
expect_fault down "in=no out=no carrier=0"
