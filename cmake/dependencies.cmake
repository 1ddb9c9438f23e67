# What the library needs. CMAKE_PREFIX_PATH or PKG_CONFIG_PATH chooses among several.
# The results go into the cache, where they must not replace a parent project's.

find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(UCXFT_UCS REQUIRED IMPORTED_TARGET ucx-ucs>=1.13)
pkg_check_modules(UCXFT_UCT REQUIRED IMPORTED_TARGET ucx-uct=${UCXFT_UCS_VERSION})
pkg_check_modules(UCXFT_VERBS REQUIRED IMPORTED_TARGET libibverbs libmlx5)
pkg_check_modules(UCXFT_NETLINK REQUIRED IMPORTED_TARGET libnl-route-3.0)
# hwloc's pkg-config file asks for libxml2's, which hwloc's package does not install.
find_library(UCXFT_HWLOC_LIBRARY hwloc REQUIRED)

# UCS and UCT keep their ABI only within a series, such as 1.13.
string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" ucx_series ${UCXFT_UCS_VERSION})
math(EXPR ucx_next_series "${CMAKE_MATCH_2} + 1")
string(PREPEND ucx_next_series ${CMAKE_MATCH_1}.)
message(STATUS "ucxft: building for UCX ${ucx_series} in ${UCXFT_UCS_PREFIX}")

# What is installed finds the libraries that it was built with, unless they are in the loader's own
# path. CMake's option for that would skip those inside the source tree, as .env is.
set(CMAKE_INSTALL_RPATH "")
foreach(library IN LISTS UCXFT_UCS_LINK_LIBRARIES UCXFT_VERBS_LINK_LIBRARIES
                         UCXFT_NETLINK_LINK_LIBRARIES UCXFT_HWLOC_LIBRARY)
  cmake_path(GET library PARENT_PATH directory)
  cmake_path(NORMAL_PATH directory)
  if(IS_ABSOLUTE "${directory}" AND
     NOT directory IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES AND
     NOT directory IN_LIST CMAKE_INSTALL_RPATH)
    list(APPEND CMAKE_INSTALL_RPATH ${directory})
  endif()
endforeach()
