add_subdirectory(gtest)
if(NOT UCXFT_TESTS)
  return() # 'ucxft selftest' needs no more
endif()

# Stands in for a test that needs what is not installed.
function(add_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES LABELS mpi SKIP_REGULAR_EXPRESSION skipped)
endfunction()

add_subdirectory(softnic)
add_subdirectory(conformance)
add_subdirectory(sim)
add_subdirectory(fuzz)
add_subdirectory(apps)
add_subdirectory(probes)
add_subdirectory(mpi)
add_subdirectory(bench)
add_subdirectory(network)
add_subdirectory(doctor)
add_subdirectory(package)
