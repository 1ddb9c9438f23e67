add_executable(failover_drill failover_drill.c)
target_link_libraries(failover_drill PRIVATE ucxft::ucxft)
