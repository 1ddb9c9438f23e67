# shellcheck shell=bash
# Where things are, for every script of the project.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
export LC_NUMERIC=C # awk and sort read and write decimal points

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

conda_tool() { command -v micromamba || command -v mamba || command -v conda; }

# A build directory stays with the packages that it was configured for.
usual_packages() { # BUILD_DIRECTORY
  if [[ -f $1/packages ]]; then
    cat "$1/packages"
  elif [[ -d $root/.env/conda-meta ]] || conda_tool >/dev/null; then
    echo conda
  else
    echo debian
  fi
}

choose_packages() {
  local directory=${UCXFT_BUILD:-$root/build} usual
  usual=$(usual_packages "$directory")
  UCXFT_PACKAGES=${UCXFT_PACKAGES:-$usual}
  UCXFT_PACKAGES=${UCXFT_PACKAGES,,}
  [[ -n ${UCXFT_BUILD-} || $UCXFT_PACKAGES == "$usual" ]] || directory+=-$UCXFT_PACKAGES
  UCXFT_BUILD=$(realpath --canonicalize-missing "$directory")
  # shellcheck disable=SC2034 # for the scripts that start MPICH
  case $UCXFT_PACKAGES in
    conda) packages_prefix=$root/.env mpich_launcher=$root/.env/mpich/bin/mpiexec ;;
    debian) packages_prefix=/usr mpich_launcher=/usr/bin/mpiexec.mpich ;;
    *) die "UCXFT_PACKAGES is conda or debian, not '$UCXFT_PACKAGES'" ;;
  esac
  export UCXFT_PACKAGES UCXFT_BUILD PATH=$root/contrib:$packages_prefix/bin:$PATH
}
choose_packages

need_count() { # OPTION VALUE
  [[ $2 =~ ^[1-9][0-9]{0,3}$ ]] || die "$1 takes a number from 1 to 9999, not '$2'"
}

now_ms() { echo $((${EPOCHREALTIME//[!0-9]/} / 1000)); }

# Reads one number a line, and prints "MEDIAN MIN MAX".
median_min_max() {
  sort -g | awk '{ v[NR] = $1 }
    END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2, v[1], v[NR] }'
}
