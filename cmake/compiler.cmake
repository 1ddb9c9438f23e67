# The compiler's options. They reach no further than this project's directories.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")
else()
  # A parent that has chosen no build type does not want a slow network either.
  add_compile_options($<$<CONFIG:>:-O2>)
endif()

# Programs too: one that is compiled with -fPIE cannot share a library's precompiled header.
add_compile_options(-fPIC)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(UCXFT_WERROR)
  add_compile_options(-Werror)
endif()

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
