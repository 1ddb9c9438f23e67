# shellcheck shell=bash
# Where things are, for every script of the project.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
UCXFT_BUILD=$(realpath --canonicalize-missing "${UCXFT_BUILD:-$root/build}")
export UCXFT_BUILD
export PATH=$root/contrib:$root/.env/bin:$PATH
export LC_NUMERIC=C # awk and sort read and write decimal points

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

need_count() { # OPTION VALUE
  [[ $2 =~ ^[1-9][0-9]{0,3}$ ]] || die "$1 takes a number from 1 to 9999, not '$2'"
}

now_ms() { echo $((${EPOCHREALTIME//[!0-9]/} / 1000)); }

# Reads one number a line, and prints "MEDIAN MIN MAX".
median_min_max() {
  sort -g | awk '{ v[NR] = $1 }
    END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2, v[1], v[NR] }'
}
