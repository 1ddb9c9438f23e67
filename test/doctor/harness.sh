# shellcheck shell=bash
# Runs the doctor and reads its report. The network's parts are those of test/network.

# shellcheck source=test/network/harness.sh
source "$(dirname "${BASH_SOURCE[0]}")/../network/harness.sh"
# shellcheck source=test/network/cases/cabling.sh
source "$root/test/network/cases/cabling.sh"

readonly ucxft=$UCXFT_BUILD/bin/ucxft report=$dir/report
launcher=(mpirun) status=0

show_logs() { cat "$report" "$dir/errors"; }

# Adds a line of shell to what each process on HOST, or on 'all', runs before the doctor.
prepare() { echo "${*:2}" >>"$dir/$1.sh"; } # HOST LINE

# Like 'network'. "$dir/rank COMMAND..." then runs a command with its host's settings.
cluster() { # HOSTS RAILS [TESTNET_OPTION...]
  network "$@"
  hosts=$1
  local names
  names=$(seq -s , -f rail%g 0 $(($2 - 1)))
  if [[ $setup == tcp ]]; then
    prepare all export UCX_TLS=tcp "UCX_NET_DEVICES=$names"
  else
    prepare all export UCX_TLS=rc_mlx5 "SOFTNIC_NETDEVS=$names"
    prepare all "card='$UCXFT_BUILD/lib/libucxft_softnic.so'"
  fi
  cat >"$dir/rank" <<END
#!$BASH
source $dir/all.sh
[[ ! -e $dir/\$HOSTNAME.sh ]] || source $dir/\$HOSTNAME.sh
LD_PRELOAD="\$first \$LD_PRELOAD \$card" exec \$wrapper "\$@"
END
  chmod +x "$dir/rank"
}

# Sets 'status', and leaves the output in 'report'.
capture() { # COMMAND...
  status=0
  timeout 60 "$@" >"$report" 2>"$dir/errors" </dev/null || status=$?
  [[ -z ${VERBOSE-} ]] || show_logs
}

# A sound path ends the wait early, so only runs that expect a broken one need to be impatient.
launch_doctor() { # RANKS [OPTION...]
  capture testnet launch "${launcher[@]}" -n "$1" "$dir/rank" "$ucxft" doctor "${@:2}"
}
doctor() { launch_doctor "$hosts" --timeout 1 "$@"; }
alone() { capture testnet exec "$1" "$dir/rank" "$ucxft" "${@:2}"; } # HOST ARGUMENT...

says() { grep -qE -- "$1" "$report" || fail "the report lacks '$1'"; }
complains() { grep -qE -- "$1" "$dir/errors" || fail "the errors lack '$1'"; }
ends_with() { ((status == $1)) || fail "the exit status is $status, not $1"; }

# The findings' headings are exactly these, and so is the verdict.
finds() { # PROTECTED|READY|'NOT PROTECTED' [HEADING...]
  local found wanted
  found=$(grep -E '^[a-z-]+ on ' "$report" || true)
  wanted=$(printf '%s\n' "${@:2}")
  [[ $found == "$wanted" ]] || fail "expected the findings: ${wanted:-none}"
  [[ $(grep -cE '^[A-Z ]+: ' "$report") == 1 ]] || fail "expected one verdict"
  says "^$1: "
  if [[ $1 == NOT* ]]; then ends_with 1; else ends_with 0; fi
}

is_healthy() {
  launch_doctor "${1-$hosts}" --timeout 15
  finds PROTECTED
}

# The report's commands, run as they stand, leave nothing to find.
is_cured_on() { # HOST...
  local host commands
  commands=$(sed -n 's/^    //p' "$report")
  [[ -n $commands ]] || fail "the report has no command"
  need sysctl
  for host; do on "$host" sh -ec "$commands" >/dev/null; done
  is_healthy
}

need() { command -v "$1" >/dev/null || skip "no $1"; }

# Evaluates a CMake JSON path in the report, which fails unless all of it is JSON.
json_is() { # VALUE MEMBER...
  cat >"$dir/json.cmake" <<END
file(READ $report text)
string(JSON value GET "\${text}" ${*:2})
message("\${value}")
END
  local value
  value=$(cmake -P "$dir/json.cmake" 2>&1) || true
  [[ $value == "$1" ]] || fail "'${*:2}' is '$value', not '$1'"
}

# How a finding names rail N.
label() { if [[ $setup == tcp ]]; then echo "rail$1"; else echo "mlx5_$1:1 \\(rail$1\\)"; fi; }
