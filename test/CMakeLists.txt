add_subdirectory(gtest)
if(NOT UCXFT_TESTS)
  return() # 'ucxft selftest' needs no more
endif()

add_subdirectory(softnic)
add_subdirectory(conformance)
add_subdirectory(sim)
add_subdirectory(fuzz)
add_subdirectory(apps)
add_subdirectory(probes)
add_subdirectory(mpi)
add_subdirectory(bench)
add_subdirectory(network)
