# Where things go, relative to the prefix. The build tree has the same layout, so the command finds
# its library from its own path in both, and an installed tree can be moved.

if(UCXFT_TESTS)
  set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "The tests' scripts look in lib")
endif()

if(UCXFT_INSTALL)
  include(GNUInstallDirs)
  foreach(kind bin lib libexec include dataroot man)
    string(TOUPPER ${kind} name)
    set(directory ${CMAKE_INSTALL_${name}DIR})
    if(IS_ABSOLUTE ${directory})
      file(RELATIVE_PATH directory ${CMAKE_INSTALL_PREFIX} ${directory})
    endif()
    if(directory MATCHES "^\\.\\./")
      message(FATAL_ERROR "CMAKE_INSTALL_${name}DIR must lie inside ${CMAKE_INSTALL_PREFIX}")
    endif()
    set(ucxft_${kind}dir ${directory})
  endforeach()
else()
  # GNUInstallDirs would change where a parent project installs.
  foreach(kind bin lib libexec)
    set(ucxft_${kind}dir ${kind})
  endforeach()
endif()
string(APPEND ucxft_libexecdir /ucxft)

# The way from one of these directories to another. "." is the prefix.
function(ucxft_way result from to)
  cmake_path(SET from NORMALIZE /prefix/${from})
  cmake_path(SET to NORMALIZE /prefix/${to})
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from})
  string(REGEX REPLACE "/\\.?$" "" to ${to})
  set(${result} ${to} PARENT_SCOPE)
endfunction()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ucxft_libdir})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ucxft_libdir})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ucxft_bindir})
