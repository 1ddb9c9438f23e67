#!/usr/bin/env bash
# The linter of the layers must refuse each kind of wrong include, however it is spelt.
set -euo pipefail

# shellcheck source=contrib/lib/common.sh
source "$(dirname "$0")/../../contrib/lib/common.sh"

tree=$(mktemp -d)
trap 'rm -r "$tree"' EXIT
cd "$tree"
for header in include/ucxft src/{common,ucp,ucp_ft,uct_tcp,uct_verbs} test/softnic; do
  install -D /dev/null "$header/a.h"
done

expect() { # allowed|refused FILE INCLUDE
  local verdict=allowed output
  install -D /dev/stdin "$2" <<<"#include $3"
  output=$("$root/contrib/lib/layers.sh" . 2>&1) || verdict=refused
  [[ $verdict == "$1" && ($1 == allowed || $output == "$2"*) ]] ||
    die "$3 in $2 should be $1: $output"
  rm "$2"
}

expect allowed src/cli/b.cc '"ucxft/a.h"'
expect refused src/cli/b.cc '"common/a.h"'
expect refused src/cli/inspect/b.cc '"../../ucp/a.h"'
expect allowed src/ucp/transports.cc '"uct_tcp/a.h"'
expect refused src/ucp/tag/b.cc '<uct_tcp/a.h>'
expect allowed src/ucp_ft/b.h '"a.h"'
expect refused src/ucp_ft/b.h '"ucp/a.h"'
expect refused src/common/b.cc '"ucp_ft/a.h"'
expect refused src/uct_tcp/b.cc '"uct_verbs/a.h"'
expect allowed src/uct_mlx5/b.cc '"uct_verbs/a.h"'
expect refused src/uct_mlx5/queue/b.cc '"common/a.h"'
expect refused src/uct_verbs/b.cc '"softnic/a.h"'
expect refused test/softnic/b.cc '"common/a.h"'
expect refused include/ucxft/b.h '"common/a.h"'
expect refused examples/b.c '"ucp/a.h"'
expect refused src/new_layer/b.cc '<vector>'
echo PASSED
