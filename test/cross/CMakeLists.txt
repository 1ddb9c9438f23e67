# A project of its own, for another CPU. It has that CPU's compiler but none of its libraries, so it
# links only what needs none: the send queue and its tests. `contrib/dev cross` builds it.
cmake_minimum_required(VERSION 3.25)
project(ucxft_cross LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)

set(BUILD_GMOCK OFF)
add_subdirectory(${GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL)

add_compile_options(-O2 -Wall -Wextra -Wno-missing-field-initializers -Werror)
include_directories(${root}/src ${root}/include ${root}/test)
# GoogleTest's own headers come first, as another version lies among the rest.
include_directories(SYSTEM ${GOOGLETEST_SOURCE}/googletest/include ${HEADERS} ${HEADERS}/libnl3)

file(GLOB queue CONFIGURE_DEPENDS ${root}/src/uct_mlx5/queue/*.cc)
list(FILTER queue EXCLUDE REGEX invalidation) # the one that calls libibverbs
set(tests ${root}/test/gtest/uct_mlx5/queue)
add_executable(gtest_queue ${queue} ${tests}/wqe_test.cc ${tests}/send_queue_test.cc
               ${root}/test/gtest/common/serial_test.cc)
target_compile_definitions(gtest_queue PRIVATE WQE_VECTORS="${tests}/wqe-vectors.txt")
target_link_libraries(gtest_queue PRIVATE gtest_main)

file(GLOB_RECURSE library CONFIGURE_DEPENDS ${root}/src/*.cc)
add_library(whole_library OBJECT ${library})
target_compile_definitions(whole_library PRIVATE UCXFT_VERSION="" UCXFT_VERSION_TEXT="")
target_compile_definitions(whole_library PRIVATE UCXFT_LIBRARY="" UCXFT_TO_LIB="" UCXFT_TO_LIBEXEC="")
