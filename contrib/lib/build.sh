# shellcheck shell=bash
# Builds and tests with CMake.

# shellcheck source=contrib/lib/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

configure() { # DIRECTORY [CMAKE_OPTION...]
  [[ ! -f $1/packages || $(<"$1/packages") == "$UCXFT_PACKAGES" ]] ||
    die "$1 is built with $(<"$1/packages")'s packages: remove it, or name another in UCXFT_BUILD"
  ensure_environment
  mkdir -p "$1"
  echo "$UCXFT_PACKAGES" >"$1/packages"
  CC=gcc CXX=g++ cmake -G Ninja -S "$root" -B "$1" --log-level=WARNING -DUCXFT_TESTS=ON \
    -DUCXFT_WERROR=ON -DCMAKE_PREFIX_PATH="$packages_prefix" "${@:2}" >/dev/null
}

compile() { # DIRECTORY [TARGET...]
  ninja -C "$1" -j "${UCXFT_JOBS:-$(nproc)}" "${@:2}"
}

build() { # [TARGET...]
  configure "$UCXFT_BUILD"
  compile "$UCXFT_BUILD" "$@"
}

run_ctest() { # DIRECTORY [CTEST_OPTION...]
  local status=0 log=$1/Testing/Temporary/LastTest.log
  rm -f "$log"
  ctest --test-dir "$1" --parallel 2 --output-on-failure --no-tests=error "${@:2}" || status=$?
  # ctest keeps the reasons to itself.
  [[ ! -f $log ]] || awk '/^[0-9]+\/[0-9]+ Test: / { name = $3 } /^skipped: / { print name, $0 }' "$log"
  return "$status"
}

run_tests() { # [CTEST_OPTION...]
  need_test_network
  build all
  run_ctest "$UCXFT_BUILD" "$@"
}

test_package() {
  (($# == 0)) || die "test-package takes no arguments"
  need_program git git
  need_test_network
  build mpi_check
  testnet isolate "$root/test/package/from_git.sh"
}

run_address_tests() { # [CTEST_OPTION...]
  local directory=$UCXFT_BUILD-asan
  configure "$directory" -DUCXFT_SANITIZE=address
  # The folders that have unit tests. What they link or preload is built with them.
  compile "$directory" test/gtest/all test/softnic/all test/sim/all test/fuzz/all
  run_ctest "$directory" --label-regex '^unit$' "$@"
}

# Only the library is built again, and preloaded under the ordinary test program. The card is left
# out, as TSan would take its DMA for races. UCX's memory hooks crash TSan as a thread ends.
run_thread_tests() {
  local directory=$UCXFT_BUILD-tsan
  build gtest_ucp
  configure "$directory" -DUCXFT_SANITIZE=thread -DUCXFT_TESTS=OFF -DUCXFT_SELFTEST=OFF
  compile "$directory" ucxft
  testnet isolate env TSAN_OPTIONS=halt_on_error=1 UCX_MEM_EVENTS=no \
    LD_PRELOAD="$(gcc -print-file-name=libtsan.so) $directory/lib/libucxft.so" \
    "$UCXFT_BUILD/bin/gtest_ucp" --gtest_brief=1 \
    --gtest_filter='Keeper.*:Threads.*:Stress*:Wakeup.*:Sleepers.*:Rma.Memory*:*Atomics.*-*/card_*'
}

run_sanitized_tests() { # [address [CTEST_OPTION...] | thread]
  need_test_network
  case ${1-} in
    '')
      run_address_tests
      run_thread_tests
      ;;
    address) run_address_tests "${@:2}" ;;
    thread) run_thread_tests ;;
    *) die "sanitize takes address or thread, not '$1'" ;;
  esac
}

fuzz() { # [SECONDS [TARGET...]]
  local directory=$UCXFT_BUILD-fuzz seconds=${1-60} targets=("${@:2}") target
  need_count SECONDS "$seconds"
  need_conda fuzz
  need_test_network
  configure "$directory" -DUCXFT_SANITIZE=address -DUCXFT_LIBFUZZER=ON \
    -DCMAKE_CXX_COMPILER=clang++-22
  compile "$directory" ucxft_fuzz
  ((${#targets[@]})) || mapfile -t targets < <("$directory/bin/ucxft_fuzz" 2>/dev/null)
  ((${#targets[@]})) || die "ucxft_fuzz lists no targets"
  for target in "${targets[@]}"; do
    echo "Fuzzing $target"
    mkdir -p "$directory/corpus/$target"
    UCXFT_FUZZ_TARGET=$target testnet isolate "$directory/bin/ucxft_fuzz" \
      -max_total_time="$seconds" -max_len=512 -len_control=0 -timeout=20 -verbosity=0 \
      -print_final_stats=1 -artifact_prefix="$directory/$target-" "$directory/corpus/$target"
  done
}
