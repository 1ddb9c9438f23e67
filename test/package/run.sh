#!/usr/bin/env bash
# The quick checks of packaging, on what is built already. Run it inside 'testnet isolate'.
set -euo pipefail

# shellcheck source=test/package/checks.sh
source "$(dirname "$0")/checks.sh"

prefix=$work/moved

install_and_move() {
  quietly cmake --install "$UCXFT_BUILD" --prefix "$work/first"
  mv "$work/first" "$prefix"
}

case ${1-} in
  tarball)
    quietly cpack --config "$UCXFT_BUILD/CPackConfig.cmake" -G TGZ -B "$work"
    unpack "$work"/ucxft-*.tar.gz "$prefix"
    check_names_no_build "$prefix" "$UCXFT_BUILD"
    keep_mpi_program
    cd "$work"
    hide "$UCXFT_BUILD"
    check_job_survives_a_cut "$prefix"
    ;;
  linking)
    install_and_move
    check_cmake_package "$prefix"
    check_pkg_config "$prefix"
    ;;
  man_page)
    install_and_move
    check_man_page "$prefix"
    ;;
  modulefile)
    command -v modulecmd >/dev/null || skip "no modulecmd, which is in environment-modules"
    install_and_move
    check_modulefile "$prefix"
    ;;
  parent_project) # It only configures: from_git.sh builds as well.
    quietly cmake -G Ninja -S "$here/consumer" -B "$work/parent" -DURL=unused -DCOMMIT=unused \
      -DFETCHCONTENT_SOURCE_DIR_UCXFT="$root" -DCMAKE_PREFIX_PATH="$packages_prefix"
    ;;
  *) die "no check named '${1-}'" ;;
esac
echo PASSED
