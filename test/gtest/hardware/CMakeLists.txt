# It is not linked with the software card, so that nothing stands between it and a real one.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(gtest_hardware ${sources})
target_include_directories(gtest_hardware PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(gtest_hardware PRIVATE
  ucp_tests ucxft ucxft_config ucxft_mlx5_lane GTest::gtest ${CMAKE_DL_LIBS})

# `ucxft selftest` runs it from here, in the build tree as in an installed one.
set(libexec ${PROJECT_BINARY_DIR}/${ucxft_libexecdir})
ucxft_way(way ${ucxft_libexecdir} ${ucxft_bindir})
file(MAKE_DIRECTORY ${libexec})
file(CREATE_LINK ${way}/gtest_hardware ${libexec}/gtest_hardware SYMBOLIC)
if(NOT UCXFT_TESTS)
  return()
endif()

add_test(NAME hardware COMMAND gtest_hardware)
set_tests_properties(hardware PROPERTIES
  LABELS hardware SKIP_RETURN_CODE 77 RUN_SERIAL ON TIMEOUT 3600)

function(add_test_on_model name)
  add_test(NAME hardware.${name} COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet run --
           ${CMAKE_CURRENT_SOURCE_DIR}/on_model_test.sh ${name})
  set_tests_properties(hardware.${name} PROPERTIES
    LABELS model RUN_SERIAL ON TIMEOUT 600 ENVIRONMENT UCXFT_BUILD=${PROJECT_BINARY_DIR})
endfunction()

# The sanitizers' runtime would have to be preloaded before the software card.
if(NOT UCXFT_SANITIZE)
  add_test_on_model(whole)
  add_test_on_model(installed)
endif()
