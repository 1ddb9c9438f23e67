# The driver has a prefix of its own, inside that of the other dependencies.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /python/bin OUTPUT_VARIABLE python_directories)
find_program(BENCH_PYTHON python3 PATHS ${python_directories} NO_DEFAULT_PATH)
if(NOT BENCH_PYTHON)
  add_skipped_test(mpi.bench "it needs conda-forge's Python, and MPICH with libfabric")
  return()
endif()
find_program(MPIRUN mpirun REQUIRED)
cmake_path(GET MPIRUN PARENT_PATH mpirun_directory)

add_test(NAME mpi.bench COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet run -- ${BENCH_PYTHON} -B
                                ${CMAKE_CURRENT_SOURCE_DIR}/driver_test.py)
set_tests_properties(mpi.bench PROPERTIES
  LABELS mpi RUN_SERIAL ON TIMEOUT 300
  ENVIRONMENT "UCXFT_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/contrib"
  ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${mpirun_directory})
