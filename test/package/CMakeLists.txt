# `contrib/dev test-package` has the checks that need builds of their own.
foreach(check tarball linking man_page modulefile parent_project)
  add_test(NAME package.${check} COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet isolate
                                         ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${check})
  set_tests_properties(package.${check} PROPERTIES
    LABELS package TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT UCXFT_BUILD=${PROJECT_BINARY_DIR})
endforeach()
set_tests_properties(package.tarball PROPERTIES RUN_SERIAL ON)

add_test(NAME package.layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.sh)
set_tests_properties(package.layers PROPERTIES LABELS package)

# The linter needs to know how these are compiled.
add_library(package_consumers OBJECT EXCLUDE_FROM_ALL consumer/use_ucp.c consumer/use_purge.cc)
target_link_libraries(package_consumers PRIVATE ucxft::ucxft ucxft::mlx5)
