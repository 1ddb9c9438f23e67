add_subdirectory(queue)

add_executable(gtest_mlx5_lane lane_test.cc rail_test.cc)
target_include_directories(gtest_mlx5_lane PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(gtest_mlx5_lane PRIVATE ucxft_softnic ucxft_mlx5_lane GTest::gtest_main)
add_test(NAME mlx5_lane
         COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet isolate $<TARGET_FILE:gtest_mlx5_lane>)
set_tests_properties(mlx5_lane PROPERTIES LABELS unit)
