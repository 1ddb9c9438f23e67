# One test program of the sources in `folder`. It runs with only a loopback interface.
function(ucxft_gtest folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(gtest_${folder} ${sources})
  target_include_directories(gtest_${folder} PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_link_libraries(gtest_${folder} PRIVATE ${ARGN} GTest::gtest_main)
  add_test(NAME ${folder}
           COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet isolate $<TARGET_FILE:gtest_${folder}>)
  set_tests_properties(${folder} PROPERTIES LABELS unit TIMEOUT 600)
endfunction()

ucxft_gtest(common ucxft_common)
ucxft_gtest(uct_tcp ucxft_tcp)
ucxft_gtest(ucp ucxft ucxft_softnic PkgConfig::UCS)
ucxft_gtest(ucp_ft ucxft_ft)
ucxft_gtest(uct_shm ucxft_shm)
add_subdirectory(uct_mlx5)

list(GET UCS_INCLUDE_DIRS 0 ucx_headers)
add_test(NAME ucp.exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ucp/exports_test.sh
                                  $<TARGET_FILE:ucxft> ${ucx_headers} ${CMAKE_C_COMPILER}
                                  $<TARGET_FILE:gtest_ucp>)
set_tests_properties(ucp.exports PROPERTIES LABELS unit)
