# shellcheck shell=bash
# Builds and tests with CMake.

# shellcheck source=contrib/lib/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

configure() { # DIRECTORY [CMAKE_OPTION...]
  need_program g++ g++
  need_program gcc gcc
  ensure_environment
  CC=gcc CXX=g++ cmake -G Ninja -S "$root" -B "$1" --log-level=WARNING \
    -DCMAKE_PREFIX_PATH="$root/.env" "${@:2}" >/dev/null
}

compile() { # DIRECTORY [TARGET...]
  ninja -C "$1" -j "${UCXFT_JOBS:-$(nproc)}" "${@:2}"
}

build() { # [TARGET...]
  configure "$UCXFT_BUILD"
  compile "$UCXFT_BUILD" "$@"
}

run_ctest() { ctest --test-dir "$1" --output-on-failure --no-tests=error "${@:2}"; }

run_tests() { # [CTEST_OPTION...]
  need_test_network
  build all
  run_ctest "$UCXFT_BUILD" "$@"
}

run_sanitized_tests() { # [CTEST_OPTION...]
  local directory=$UCXFT_BUILD-asan
  need_test_network
  configure "$directory" -DUCXFT_SANITIZE=ON
  # The folders that have unit tests. What they link or preload is built with them.
  compile "$directory" test/gtest/all test/softnic/all
  run_ctest "$directory" --label-regex '^unit$' "$@"
}
