find_package(GTest REQUIRED)

add_subdirectory(softnic)
add_subdirectory(gtest)
add_subdirectory(apps)
add_subdirectory(mpi)
