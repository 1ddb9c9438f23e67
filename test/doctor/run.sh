#!/usr/bin/env bash
# Runs one case of "ucxft doctor" or "ucxft info" on a test network of its own.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
# shellcheck source=test/doctor/harness.sh
source "$here/harness.sh"
for file in "$here"/cases/*.sh; do
  # shellcheck source=/dev/null
  source "$file"
done

if (($# != 2)) || [[ $2 != tcp && $2 != mlx5 ]] || ! declare -F "doctor_$1" >/dev/null; then
  die "takes CASE, a function of test/doctor/cases without its prefix, and tcp or mlx5." \
    "VERBOSE=1 shows the reports."
fi
command_line=("$here/run.sh" "$@")
setup=$2
"doctor_$1"
echo "PASSED $1 on $setup"
