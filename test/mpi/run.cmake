add_network_test(mpi.run run_test.sh)
add_network_test(mpi.slurm slurm_test.sh)
set_tests_properties(mpi.slurm PROPERTIES SKIP_RETURN_CODE 77)
