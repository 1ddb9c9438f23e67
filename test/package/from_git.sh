#!/usr/bin/env bash
# Installs the last commit in each way that docs/deployment.md gives, and removes each build tree
# before it tries the result. Run it inside 'testnet isolate'.
set -euo pipefail

# shellcheck source=test/package/checks.sh
source "$(dirname "$0")/checks.sh"

url=file://$root
commit=$(git -C "$root" rev-parse HEAD)
export CMAKE_GENERATOR=Ninja CMAKE_PREFIX_PATH=$packages_prefix
export CMAKE_BUILD_PARALLEL_LEVEL=${UCXFT_JOBS:-$(nproc)}

check_installed() { # PREFIX
  check_cmake_package "$1"
  check_pkg_config "$1"
  check_man_page "$1"
  quietly testnet isolate "$1/bin/ucxft" info
  check_job_survives_a_cut "$1"
}

# The prefix /usr gives a multiarch directory on Debian, and lib64 on Red Hat.
make_packages() {
  quietly git clone "$url" "$work/source"
  quietly git -C "$work/source" checkout "$commit"
  quietly cmake -S "$work/source" -B "$work/build" -DCMAKE_INSTALL_PREFIX=/usr
  quietly cmake --build "$work/build"
  quietly cpack --config "$work/build/CPackConfig.cmake" -B "$work/packages"
  rm -rf "$work"/{source,build,packages/_CPack_Packages}
}

from_tarball() {
  unpack "$work"/packages/*.tar.gz "$work/unpacked"
  check_names_no_build "$work/unpacked" "$work/build"
  [[ -x $work/unpacked/libexec/ucxft/gtest_hardware ]] || die "the package lacks the self-test"
  check_installed "$work/unpacked"
}

from_parent_project() {
  quietly cmake -S "$here/consumer" -B "$work/build" -DURL="$url" -DCOMMIT="$commit" \
    -DUCXFT_INSTALL=ON -DCMAKE_INSTALL_LIBDIR=lib64
  quietly cmake --build "$work/build"
  run_consumers "$work/build"
  quietly cmake --install "$work/build" --prefix "$work/fetched"
  rm -rf "$work/build"
  check_installed "$work/fetched"
}

# dpkg writes to overlays, which only these namespaces see.
from_deb() {
  local directory overlays=$work/overlays
  mkdir "$overlays"
  hide "$overlays"
  for directory in /usr /etc /var/lib/dpkg /var/cache /var/log; do
    mkdir -p "$overlays$directory"/{upper,work}
    mount -t overlay overlay "$directory" \
      -o "lowerdir=$directory,upperdir=$overlays$directory/upper,workdir=$overlays$directory/work"
  done
  quietly dpkg --install "$work"/packages/*.deb
  dpkg-query --show --showformat '${Package} ${Version} depends on ${Depends}\n' ucxft
  check_installed /usr
  quietly dpkg --purge ucxft
  [[ ! -e /usr/bin/ucxft ]] || die "dpkg left the command behind"
  umount --lazy "$overlays"
}

keep_mpi_program
cd "$work"
hide "$UCXFT_BUILD"
echo "--- making the packages of ${commit::7}, for $(mpirun --version | sed -n 1p)"
make_packages
echo "--- from the tarball"
from_tarball
echo "--- through FetchContent"
from_parent_project
echo "--- from the .deb"
if [[ $UCXFT_PACKAGES != debian ]]; then
  echo "skipped: a .deb is made only from Debian's packages"
elif [[ $(stat --format %u /usr) != 0 ]]; then
  echo "skipped: dpkg needs root"
else
  from_deb
fi
echo PASSED
