find_program(MPIRUN mpirun REQUIRED)
cmake_path(GET MPIRUN PARENT_PATH mpirun_directory)
execute_process(COMMAND ${mpirun_directory}/ompi_info OUTPUT_VARIABLE ompi_components)

# Runs a script on a test network of its own. Serially: ranks poll, and so fill every core.
function(add_network_test name script)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet run --
                                ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES
    LABELS mpi RUN_SERIAL ON TIMEOUT 300
    ENVIRONMENT UCXFT_BUILD=${PROJECT_BINARY_DIR}
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${mpirun_directory})
endfunction()

add_network_test(mpi.testnet testnet_test.sh)
add_network_test(mpi.checker checker_test.sh)
add_network_test(mpi.cli cli_test.sh)
include(run.cmake)
foreach(setup tcp mlx5_token mlx5_sw mlx5_to_tcp)
  add_network_test(mpi.failover.${setup}.2_ranks failover_test.sh --idle-ending ${setup} 2)
  add_network_test(mpi.failover.${setup}.4_ranks failover_test.sh ${setup} 4)
endforeach()

foreach(setup tcp mlx5_token mlx5_sw)
  add_network_test(mpi.perftest.${setup} perftest_test.sh ${setup})
  foreach(check rma shmem)
    add_network_test(mpi.${check}.${setup} failover_test.sh --check ${check} --repeats 1 ${setup} 4)
  endforeach()
  foreach(check ucc mpich mpich_rma)
    if(check STREQUAL ucc AND NOT ompi_components MATCHES "coll: ucc")
      add_skipped_test(mpi.ucc.${setup} "this Open MPI was built without UCC")
      continue()
    endif()
    add_network_test(mpi.${check}.${setup} failover_test.sh --check ${check} --repeats 1
                     --faults silent ${setup} 4)
  endforeach()
endforeach()
foreach(check messages shmem)
  add_network_test(mpi.${check}.tcp_shm failover_test.sh --check ${check} --repeats 1
                   --faults silent tcp_shm 4)
endforeach()
add_network_test(mpi.failover.mlx5_verbs failover_test.sh --repeats 1 mlx5_verbs 4)
add_network_test(mpi.failover.mlx5_infiniband failover_test.sh --repeats 1 mlx5_infiniband 2)
add_network_test(mpi.operator.open_mpi operator_test.sh messages)
add_network_test(mpi.operator.mpich operator_test.sh mpich)
