find_package(CLI11 REQUIRED)
pkg_check_modules(OPEN_MPI REQUIRED IMPORTED_TARGET ompi-c)
# Its -pthread defines this, which glibc ignores and which rules out the precompiled header.
add_compile_options(-U_REENTRANT)

# These programs know MPI only. They do not link ucxft: it has to reach them as it does any other.
add_library(mpi_app_support STATIC support.cc)
target_include_directories(mpi_app_support PUBLIC .)
target_link_libraries(mpi_app_support PUBLIC PkgConfig::OPEN_MPI ${CMAKE_DL_LIBS})

add_executable(mpi_check check/main.cc check/exercises.cc check/pattern.cc check/stream.cc)
target_link_libraries(mpi_check PRIVATE mpi_app_support CLI11::CLI11)

add_executable(mpi_bench bench.cc)
target_link_libraries(mpi_bench PRIVATE mpi_app_support CLI11::CLI11)

add_executable(mpi_window window.cc)
target_link_libraries(mpi_window PRIVATE mpi_app_support)

add_library(mpi_saboteur MODULE saboteur.cc)
target_link_libraries(mpi_saboteur PRIVATE PkgConfig::OPEN_MPI)
