find_package(CLI11 REQUIRED)
pkg_check_modules(OPEN_MPI REQUIRED IMPORTED_TARGET ompi-c)
# Its -pthread changes nothing but a macro, and would rule out the precompiled header.
set_target_properties(PkgConfig::OPEN_MPI PROPERTIES INTERFACE_COMPILE_OPTIONS "")
# Version 4 would bring in its C++ bindings.
if(OPEN_MPI_VERSION VERSION_LESS 5)
  target_compile_definitions(PkgConfig::OPEN_MPI INTERFACE OMPI_SKIP_MPICXX)
endif()
find_library(OSHMEM_LIBRARY oshmem REQUIRED)
# In conda MPICH has a prefix of its own, inside that of the rest; Debian sets only its headers apart.
find_library(MPICH_LIBRARY mpich HINTS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES mpich/lib REQUIRED)
cmake_path(GET MPICH_LIBRARY PARENT_PATH mpich_libraries)
find_path(MPICH_HEADERS mpi.h REQUIRED NO_DEFAULT_PATH
          PATHS ${mpich_libraries}/../include /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/mpich)
add_library(mpich INTERFACE)
target_include_directories(mpich SYSTEM BEFORE INTERFACE ${MPICH_HEADERS})
target_compile_definitions(mpich INTERFACE MPICH_SKIP_MPICXX)
target_link_libraries(mpich INTERFACE ${MPICH_LIBRARY})

# These programs know MPI only. They do not link ucxft: it has to reach them as it does any other.
function(add_mpi_checks name mpi)
  add_library(${name}_support STATIC support.cc check/driver.cc check/pattern.cc
                                     one_sided/exercises.cc)
  target_include_directories(${name}_support PUBLIC .)
  target_link_libraries(${name}_support PUBLIC ${mpi} ${CMAKE_DL_LIBS} CLI11::CLI11)

  add_executable(${name}_check messages/mpi_check.cc messages/exercises.cc messages/stream.cc)
  target_link_libraries(${name}_check PRIVATE ${name}_support)

  add_executable(${name}_rma_check one_sided/mpi_rma_check.cc)
  target_link_libraries(${name}_rma_check PRIVATE ${name}_support)
endfunction()

add_mpi_checks(mpi PkgConfig::OPEN_MPI)
add_mpi_checks(mpich mpich)
# The linter needs to see each file only once.
set_target_properties(mpich_support mpich_check mpich_rma_check
                      PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(shmem_check one_sided/shmem_check.cc)
target_link_libraries(shmem_check PRIVATE ${OSHMEM_LIBRARY} mpi_support)

add_subdirectory(bench)

add_library(mpi_saboteur MODULE saboteur.cc)
target_link_libraries(mpi_saboteur PRIVATE PkgConfig::OPEN_MPI)

add_executable(pause_probe EXCLUDE_FROM_ALL pause/main.cc pause/mptcp.cc pause/ucp.cc)
target_link_libraries(pause_probe PRIVATE ucxft PkgConfig::UCXFT_UCS)
