add_executable(net_peer net_peer.cc)
target_link_libraries(net_peer PRIVATE ucxft PkgConfig::UCXFT_UCS)
add_executable(status_client status_client.cc)
target_include_directories(status_client PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_dependencies(net_peer ucxft_softnic ucxft_cli status_client)

# The cases of run.sh on one set-up. They mostly sleep, so several can run at once.
function(add_cases setup)
  foreach(case IN LISTS ARGN)
    add_test(NAME network.${case}.${setup} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${case} ${setup})
    set_tests_properties(network.${case}.${setup} PROPERTIES
      LABELS network TIMEOUT 120 SKIP_RETURN_CODE 77 ENVIRONMENT UCXFT_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endfunction()

foreach(setup tcp mlx5)
  add_cases(${setup}
    swapped_names swapped_cables uneven_rails crossed_pair host_routes
    dead_at_start failure_during_setup interface_made_again address_change
    carrier_returns_to_a_hole two_ports_together
    outage timeout send_and_leave close_racing_reconnect
    killed_peer stopped_peer dead_before_contact firewall_rejects
    slow_rail full_receiver no_descriptors flat_usage
    status drain drain_beside_a_dead_path drain_beside_an_idle_dead_path backup_rail port_range)
endforeach()
add_cases(tcp
  one_subnet one_subnet_with_arp_flux container_bridge ipv6_only many_interfaces
  killed_neighbour firewalled_interface firewall_blocks_one_protocol incast starved_peer
  strangers no_memory all_to_all unused_endpoints unresolved_neighbours
  status_of_a_stopped_job drain_is_taken_back other_users flood_of_events)
add_cases(mlx5 cut_after_overload no_locked_memory drain_takes_the_whole_cable)
