# shellcheck shell=bash
# Installs the project's dependencies into .env from conda-forge, or into the system from Debian.

# shellcheck source=contrib/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

need_program() { # PROGRAM PACKAGE
  PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null ||
    die "$1 is missing: install your system's $2 package"
}

install_environment() { # PREFIX FILE
  if command -v micromamba >/dev/null; then
    local action=create
    [[ ! -d $1/conda-meta ]] || action=install
    micromamba "$action" --yes --quiet --prefix "$1" --file "$2"
    return
  fi
  local tool action=create
  tool=$(conda_tool) || die "${2#"$root"/} comes from conda-forge: install micromamba, mamba or conda"
  [[ ! -d $1/conda-meta ]] || action=update
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env "$action" --quiet --prefix "$1" --file "$2"
}

update_environment() { # PREFIX FILE
  cmp -s "$2" "$1/installed.yml" && return
  echo "Installing ${2#"$root"/} into ${1#"$root"/}" >&2
  install_environment "$1" "$2" >&2
  cp "$2" "$1/installed.yml"
}

missing_debian_packages() {
  local package
  grep -o '^[a-z][^ ]*' "$root/contrib/packaging/debian-packages.txt" | while read -r package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>&1) == installed* ]] ||
      echo "$package"
  done
}

install_debian_packages() {
  local missing as_root=() install=(apt-get install --yes --no-install-recommends)
  command -v apt-get >/dev/null ||
    die "install micromamba, mamba or conda: without apt, the dependencies come from conda-forge"
  mapfile -t missing < <(missing_debian_packages)
  ((${#missing[@]})) || return 0
  echo "Installing Debian's packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  if ((EUID != 0)) && ! { sudo --non-interactive true || sudo --validate; } 2>/dev/null; then
    die "this needs root. Have it run, and try again:"$'\n'"  ${install[*]} ${missing[*]}"
  fi
  "${as_root[@]}" apt-get update --quiet >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive "${install[@]}" --quiet "${missing[@]}" >&2
}

need_conda() { # WHAT
  [[ $UCXFT_PACKAGES == conda ]] ||
    die "$1 needs conda-forge's packages: install micromamba, and set UCXFT_PACKAGES=conda"
}

ensure_environment() {
  if [[ $UCXFT_PACKAGES == debian ]]; then
    install_debian_packages
    [[ $(mpirun --version) == *'Open MPI'* ]] ||
      die "mpirun is not Open MPI's: choose that with 'update-alternatives --config mpirun'"
    return
  fi
  need_program g++ g++
  need_program gcc gcc
  update_environment "$root/.env" "$root/environment.yml"
  update_environment "$root/.env/mpich" "$root/contrib/mpich.yml"
  update_environment "$root/.env/python" "$root/contrib/python.yml"
}

# Says so before a long build, if this user cannot have a test network.
need_test_network() {
  [[ $UCXFT_PACKAGES == conda ]] || install_debian_packages # ip and unshare are among them
  testnet isolate true
}
