# shellcheck shell=bash
# Builds for other CPUs, with Debian's cross compilers, and runs the result under qemu-user.

# shellcheck source=contrib/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

cross_test() { # CPU TARGET...
  local triple=$1-linux-gnu directory=$UCXFT_BUILD-$1 googletest=/usr/src/googletest
  need_program "$triple-g++" "g++-$triple"
  need_program "qemu-$1" qemu-user
  [[ -d $googletest ]] || die "$googletest is missing: install your system's googletest package"
  CC=$triple-gcc CXX=$triple-g++ cmake -G Ninja -S "$root/test/cross" -B "$directory" \
    --log-level=ERROR -Wno-deprecated -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$1" \
    -DGOOGLETEST_SOURCE="$googletest" -DHEADERS="$root/.env/include" >/dev/null
  compile "$directory" "${@:2}"
  echo "Testing on $1"
  "qemu-$1" -L "/usr/$triple" "$directory/gtest_queue" --gtest_brief=1
}

cross() {
  (($# == 0)) || die "cross takes no arguments"
  need_conda cross
  ensure_environment
  cross_test s390x gtest_queue
  cross_test aarch64 gtest_queue whole_library
}
