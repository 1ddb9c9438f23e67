#!/usr/bin/env bash
# Points the hardware suite at the software card. Run it inside 'testnet run'.
set -euo pipefail

# shellcheck source=contrib/lib/common.sh
source "$(dirname "$0")/../../../contrib/lib/common.sh"

on_cards() {
  testnet exec h0 env LD_PRELOAD="$UCXFT_BUILD/lib/libucxft_softnic.so" \
    SOFTNIC_NETDEVS=rail0,rail1 "$@"
}

expect() { # STATUS PATTERN COMMAND...
  local output status=0
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output =~ $2 ]] ||
    die "expected status $1 and '$2' of '${*:3}', but got $status and: $output"
}

passed='rc_mlx5 and rc_verbs.*PASSED +] [1-9][0-9]'
case ${1-} in
  whole)
    expect 0 "$passed" on_cards UCXFT_TEST_DEVICES=mlx5_0:1,mlx5_0:1 \
      "$UCXFT_BUILD/bin/gtest_hardware" --gtest_brief=1
    ;;
  installed)
    prefix=/dev/shm/installed # goes away with the network
    cmake --install "$UCXFT_BUILD" --prefix "$prefix" >/dev/null
    expect 0 "ucxft.so => $prefix/" ldd "$prefix/libexec/ucxft/gtest_hardware"
    expect 0 "From mlx5_0:1.*$passed.*From mlx5_1:1.*$passed" \
      on_cards SOFTNIC_LINK_LAYER=infiniband "$prefix/bin/ucxft" selftest
    expect 1 'no RDMA port eth9; this host has mlx5_0:1 mlx5_1:1' \
      on_cards "$prefix/bin/ucxft" selftest mlx5_0 eth9
    expect 1 'mlx5_0 has no partner' on_cards "$prefix/bin/ucxft" selftest mlx5_0
    expect 1 'no packet passes from mlx5_0:1 to mlx5_1:1' \
      on_cards "$prefix/bin/ucxft" selftest mlx5_0 mlx5_1
    testnet fault down h0 rail0
    testnet fault down h0 rail1
    expect 1 'mlx5_0 is down' on_cards "$prefix/bin/ucxft" selftest mlx5_0 mlx5_1
    expect 77 'no active InfiniBand or RoCE port' on_cards "$prefix/bin/ucxft" selftest
    ;;
  *) die "expected whole or installed" ;;
esac
