# The programs that contrib/bench drives.
add_library(bench_agent STATIC agent.cc)

foreach(mpi mpi mpich)
  add_executable(${mpi}_bench mpi_main.cc mpi_messages.cc mpi_one_sided.cc mpi_threads.cc)
  target_link_libraries(${mpi}_bench PRIVATE bench_agent ${mpi}_support Threads::Threads)
endforeach()
set_target_properties(mpich_bench PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(shmem_bench shmem.cc)
target_link_libraries(shmem_bench PRIVATE bench_agent ${OSHMEM_LIBRARY} mpi_support)

add_executable(socket_bench socket.cc)
target_include_directories(socket_bench PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(socket_bench PRIVATE bench_agent)

add_executable(cache_line_bench cache_line.cc)
target_link_libraries(cache_line_bench PRIVATE bench_agent)

add_custom_target(bench_programs DEPENDS mpi_bench mpich_bench shmem_bench socket_bench
                                         cache_line_bench ucxft ucxft_cli)
