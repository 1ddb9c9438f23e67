add_library(other_ucxft MODULE other_version.c)
target_compile_definitions(other_ucxft PRIVATE VERSION_FUNCTION=ucxft_version)
add_library(other_ucx MODULE other_version.c)
target_compile_definitions(other_ucx PRIVATE VERSION_FUNCTION=ucp_get_version_string)

# The cases of run.sh on one set-up. They mostly sleep, so several can run at once.
function(add_doctor_cases setup)
  foreach(case IN LISTS ARGN)
    add_test(NAME doctor.${case}.${setup} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${case} ${setup})
    set_tests_properties(doctor.${case}.${setup} PROPERTIES
      LABELS doctor TIMEOUT 120 SKIP_RETURN_CODE 77 ENVIRONMENT UCXFT_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endfunction()

add_doctor_cases(tcp
  healthy under_ucxft_run mpich routed_and_ipv6 many_hosts stuck_rank alone
  versions locked_memory switched_off one_path shared_card shared_cable card_and_tunnel
  arp reverse_path source_routing swapped_cables duplicate_address firewall firewall_rejects
  port_range
  mtu_mismatch switch_mtu no_path)
add_doctor_cases(mlx5
  healthy infiniband info locked_memory no_carrier roce_filtered switch_mtu dead_path)
