# The UCP tests that also run on real cards.
set(on_any_testbed ucp/fixture.cc ucp/failover_test.cc ucp/rma_test.cc)
add_library(ucp_tests OBJECT ${on_any_testbed})
target_include_directories(ucp_tests PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(ucp_tests PRIVATE PkgConfig::UCXFT_UCS GTest::gtest)

add_subdirectory(hardware)
if(NOT UCXFT_TESTS)
  return()
endif()

# One test program of the sources in `folder`. It runs with only a loopback interface.
function(ucxft_gtest folder)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cc)
  list(REMOVE_ITEM sources ${on_any_testbed})
  add_executable(gtest_${folder} ${sources})
  target_include_directories(gtest_${folder} PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_link_libraries(gtest_${folder} PRIVATE ${ARGN} GTest::gtest_main)
  add_test(NAME ${folder}
           COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet isolate $<TARGET_FILE:gtest_${folder}>)
  set_tests_properties(${folder} PROPERTIES LABELS unit TIMEOUT 600)
endfunction()

ucxft_gtest(common ucxft_common)
ucxft_gtest(uct_tcp ucxft_tcp)
ucxft_gtest(ucp ucp_tests ucxft ucxft_softnic PkgConfig::UCXFT_UCS)
ucxft_gtest(ucp_ft ucxft_ft)
ucxft_gtest(uct_shm ucxft_shm)
ucxft_gtest(uct_verbs ucxft_softnic ucxft_mlx5_lane)
ucxft_gtest(uct_mlx5 ucxft_softnic ucxft_mlx5_lane)
add_subdirectory(uct_mlx5/queue)

add_test(NAME ucp.exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ucp/exports_test.sh
                                  $<TARGET_FILE:ucxft> ${UCXFT_UCS_INCLUDEDIR} ${CMAKE_C_COMPILER}
                                  $<TARGET_FILE:gtest_ucp>)
set_tests_properties(ucp.exports PROPERTIES LABELS unit)

# All other tests of this folder see the public API only.
set_source_files_properties(ucp/outflow_test.cc ucp/tag_index_test.cc
                            PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)

add_test(NAME example COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet isolate env UCX_TLS=tcp
                              $<TARGET_FILE:failover_drill>)
set_tests_properties(example PROPERTIES LABELS example TIMEOUT 60
  PASS_REGULAR_EXPRESSION "received 1.*failover on lo: drill.*received 2.*received 3.*generation 2, healthy")
set_source_files_properties(ucp/settings_test.cc PROPERTIES
  COMPILE_DEFINITIONS UCXFT_SETTINGS_PAGE="${PROJECT_SOURCE_DIR}/docs/settings.md")
