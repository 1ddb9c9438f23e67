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

ucxft_gtest(ucp ucxft ucxft_softnic PkgConfig::UCS)
ucxft_gtest(ucp_ft ucxft_ft)
add_subdirectory(uct_mlx5)
