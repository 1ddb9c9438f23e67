# The shipped objects of src/ucp, but for the files that system.cc stands in for.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ucxft_sim ${sources}
  "$<FILTER:$<TARGET_OBJECTS:ucxft_ucp>,EXCLUDE,/(drain|keeper|status_socket|summary|transports)\\.cc\\.o$>")
add_dependencies(ucxft_sim ucxft_ucp)
target_include_directories(ucxft_sim PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(ucxft_sim PRIVATE ucxft_config ucxft_ft ucxft_mlx5)
foreach(call _ZNSt6chrono3_V212steady_clock3nowEv epoll_create1 epoll_wait poll timerfd_create
             timerfd_settime ucs_log_flush uname getpid)
  target_link_options(ucxft_sim PRIVATE -Wl,--wrap=${call})
endforeach()
get_target_property(whole_program ucxft_ucp INTERPROCEDURAL_OPTIMIZATION)
if(whole_program)
  target_link_options(ucxft_sim PRIVATE -flto=auto)
endif()

# Fixed seeds, so it cannot flake. `contrib/dev soak` runs others.
set(sim $<TARGET_FILE:ucxft_sim>)
if(UCXFT_SANITIZE)
  add_test(NAME sim COMMAND ${sim} seeds 1 20)
else()
  add_test(NAME sim COMMAND ${sim} seeds 1 4000 --coverage)
  add_test(NAME sim.scale COMMAND ${sim} scale 4096 30000)
  set_tests_properties(sim.scale PROPERTIES LABELS unit TIMEOUT 900)
endif()
add_test(NAME sim.death COMMAND ${sim} death)
set_tests_properties(sim sim.death PROPERTIES LABELS unit TIMEOUT 900)
