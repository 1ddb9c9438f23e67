cmake_minimum_required(VERSION 3.25)
project(ucxft VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")

option(UCXFT_TESTS "Build the tests, the MPI programs and the software card" ${PROJECT_IS_TOP_LEVEL})
option(UCXFT_LIBFUZZER "Build test/fuzz for libFuzzer, which needs Clang" OFF)
set(UCXFT_SANITIZE "" CACHE STRING "address (ASan and UBSan), thread (TSan), or nothing")

# Programs too: one that is compiled with -fPIE cannot share a library's precompiled header.
add_compile_options(-fPIC)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Werror)
if(UCXFT_SANITIZE STREQUAL "address")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O0)
  add_link_options(-fsanitize=address,undefined)
elseif(UCXFT_SANITIZE STREQUAL "thread")
  # GCC warns that TSan ignores fences. Ours order only what other processes and cards see.
  add_compile_options(-fsanitize=thread -O0 $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=thread)
elseif(UCXFT_SANITIZE)
  message(FATAL_ERROR "UCXFT_SANITIZE is address or thread, not '${UCXFT_SANITIZE}'")
endif()
if(UCXFT_LIBFUZZER)
  # Clang finds a deprecated call inside GCC 12's std::stable_sort.
  add_compile_options(-fsanitize=fuzzer-no-link -O1 -Wno-deprecated-declarations)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(UCS REQUIRED IMPORTED_TARGET ucx-ucs)
pkg_check_modules(UCT REQUIRED IMPORTED_TARGET ucx-uct)
pkg_check_modules(VERBS REQUIRED IMPORTED_TARGET libibverbs libmlx5)
pkg_check_modules(NETLINK REQUIRED IMPORTED_TARGET libnl-route-3.0)
# hwloc's pkg-config file asks for libxml2's, which hwloc's package does not install.
find_library(HWLOC_LIBRARY hwloc REQUIRED)

# What is installed finds the UCX that it was built with.
set(CMAKE_INSTALL_RPATH ${UCS_LIBRARY_DIRS} ${VERBS_LIBRARY_DIRS})

include(cmake/ucx_features.cmake)
include(cmake/precompiled_headers.cmake)

add_subdirectory(src)
ucxft_precompile(standard_pch)
ucxft_reuse_precompiled(src)
if(UCXFT_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  add_subdirectory(test)
  ucxft_precompile(gtest_pch HEADERS <random> <gtest/gtest.h> OPTIONS -O0 LIBRARIES GTest::gtest)
  ucxft_reuse_precompiled(test)
endif()
