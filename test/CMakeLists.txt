add_subdirectory(softnic)
add_subdirectory(gtest)
add_subdirectory(apps)
add_subdirectory(mpi)
