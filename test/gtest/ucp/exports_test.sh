#!/usr/bin/env bash
# A function that the library lacks would reach stock UCX with our handles.
set -euo pipefail

library=$1 include=$2 compiler=$3 tests=$4

exported() { nm --dynamic --defined-only --just-symbols "$library" | sort; }

# The compiler lists each prototype that it reads.
declared() {
  local headers=(ucp/api/ucp.h) device=ucp/api/device/ucp_host.h
  [[ ! -f $include/$device ]] || headers+=("$device") # from UCX 1.20
  printf '#include <%s>\n' "${headers[@]}" |
    "$compiler" -isystem "$include" -fsyntax-only -aux-info /dev/stdout -x c - |
    sed -nE 's/.* extern [^(]*\b(ucp_\w+) \(.*/\1/p' | sort -u
}

fail() {
  echo "$*" >&2
  exit 1
}

functions=$(declared)
grep -qx ucp_worker_progress <<<"$functions" || fail "the headers were not read"
missing=$(comm -23 - <(exported) <<<"$functions")
[[ -z $missing ]] || fail "not exported: $missing"
foreign=$(exported | grep -vE '^(ucp|ucxft)_' || true)
[[ -z $foreign ]] || fail "exported, and not ours: $foreign"
untested=$(comm -23 - <(nm --dynamic --undefined-only --just-symbols "$tests" | sort) <<<"$functions")
[[ -z $untested ]] || fail "called by no test: $untested"
echo "all $(wc -l <<<"$functions") functions are exported and tested"
