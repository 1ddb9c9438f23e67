# Parsing the standard library and GoogleTest is a third to a half of what it costs to compile or
# lint a file. All targets share two precompiled headers, without having to ask for them.

set(standard_headers
  <algorithm> <array> <atomic> <bit> <chrono> <cstdint> <cstring> <deque> <functional> <map>
  <memory> <mutex> <optional> <span> <string> <string_view> <thread> <unordered_map> <utility>
  <vector>)

# Otherwise ccache refuses every file that uses a precompiled header.
if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_SLOPPINESS=pch_defines,time_macros")
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()

# clang-tidy cannot read GCC's file, but takes a .pch that lies beside it. This target makes those.
if(UCXFT_TESTS)
  find_program(CLANG_OF_TIDY clang++-22)
  add_custom_target(lint_headers)
endif()

# The target `name`, whose precompiled header others reuse. They must be compiled with `options`.
function(ucxft_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS;LIBRARIES")
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_precompile_headers(${name} PRIVATE ${standard_headers} ${arg_HEADERS})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  if(NOT UCXFT_TESTS OR CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    return() # Clang's own file is the one that clang-tidy reads
  endif()

  set(header ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/cmake_pch.hxx)
  string(TOUPPER ${CMAKE_BUILD_TYPE} type)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")
  set(includes ${UCXFT_UCS_INCLUDE_DIRS})
  list(REMOVE_ITEM includes ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM includes PREPEND -isystem)
  add_custom_command(OUTPUT ${header}.pch DEPENDS ${header} DEPFILE ${header}.pch.d
    COMMAND ${CLANG_OF_TIDY} -std=gnu++${CMAKE_CXX_STANDARD} -fPIC ${flags} ${arg_OPTIONS}
            ${includes} -fpch-instantiate-templates -w
            -MD -MF ${header}.pch.d -x c++-header ${header} -o ${header}.pch
    VERBATIM)
  add_custom_target(${name}_for_lint DEPENDS ${header}.pch)
  add_dependencies(lint_headers ${name}_for_lint)
endfunction()

# Gives a precompiled header to every C++ target in and below `directory`.
function(ucxft_reuse_precompiled directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    if(NOT sources MATCHES "\\.cc(;|$)" OR sources MATCHES "\\.c(;|$)")
      continue()
    elseif(libraries MATCHES "GTest::")
      # Optimising the tests would double the time that they take to build.
      target_compile_options(${target} PRIVATE -O0)
      target_precompile_headers(${target} REUSE_FROM gtest_pch)
    else()
      target_precompile_headers(${target} REUSE_FROM standard_pch)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    ucxft_reuse_precompiled(${child})
  endforeach()
endfunction()

# Call it when all targets are defined.
function(ucxft_use_precompiled_headers)
  ucxft_precompile(standard_pch)
  if(TARGET gtest_hardware)
    ucxft_precompile(gtest_pch HEADERS <random> <gtest/gtest.h> OPTIONS -O0 LIBRARIES GTest::gtest)
  endif()
  get_directory_property(directories SUBDIRECTORIES)
  foreach(directory IN LISTS directories)
    ucxft_reuse_precompiled(${directory})
  endforeach()
endfunction()
