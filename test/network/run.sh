#!/usr/bin/env bash
# Runs one case on a test network of its own.
set -euo pipefail

usage() {
  cat <<'END'
Usage: test/network/run.sh [--full] CASE tcp|mlx5

CASE is a function of test/network/cases, without its prefix. mlx5 is the software card and no TCP
rail. --full takes the long form, for a case that has one. UCXFT_BUILD names the build directory,
and VERBOSE=1 shows the logs of a case that passes.
END
}

here=$(dirname "$(realpath "$0")")
# shellcheck source=test/network/harness.sh
source "$here/harness.sh"
for file in "$here"/cases/*.sh; do
  # shellcheck source=/dev/null
  source "$file"
done

command_line=("$here/run.sh" "$@")
if [[ ${1-} == --full ]]; then
  full=true patience=180
  shift
fi
if (($# != 2)) || [[ $2 != tcp && $2 != mlx5 ]] || ! declare -F "case_$1" >/dev/null; then
  usage >&2
  exit 2
fi
setup=$2
"case_$1"
[[ -z ${VERBOSE-} ]] || show_logs
echo "PASSED $1 on $setup"
