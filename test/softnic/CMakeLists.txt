file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(ucxft_softnic SHARED ${sources})
target_include_directories(ucxft_softnic PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
# rdma-core's headers only: the model lies below its libraries.
target_include_directories(ucxft_softnic SYSTEM PRIVATE ${UCXFT_VERBS_INCLUDE_DIRS})
target_link_libraries(ucxft_softnic PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(ucxft_softnic PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
# When preloaded it may be the first to load libstdc++, and must pick the one that the environment's
# programs need.
set_target_properties(ucxft_softnic PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  BUILD_RPATH "${UCXFT_VERBS_LIBRARY_DIRS}")
if(UCXFT_SANITIZE)
  target_link_options(ucxft_softnic PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/realpath.map)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS tests/*.cc)
add_executable(softnic_test ${test_sources})
target_link_libraries(softnic_test PRIVATE ucxft_softnic PkgConfig::UCXFT_VERBS GTest::gtest_main)
string(REGEX REPLACE "^[0-9]+\\.[0-9]+\\.([0-9]+).*" \\1 rdma_core ${UCXFT_VERBS_libmlx5_VERSION})
set_source_files_properties(tests/scatter_test.cc
                            PROPERTIES COMPILE_DEFINITIONS RDMA_CORE_VERSION=${rdma_core})
add_test(NAME softnic.model COMMAND softnic_test)
set_tests_properties(softnic.model PROPERTIES TIMEOUT 300)

# Stock programs cannot preload a library that is built with the sanitizers.
if(NOT UCXFT_SANITIZE)
  foreach(check verbs ucx mpi infiniband carrier)
    add_test(NAME softnic.stock.${check}
      COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet run --
              ${CMAKE_CURRENT_SOURCE_DIR}/tests/stock_test.sh ${check})
    set_tests_properties(softnic.stock.${check} PROPERTIES
      LABELS mpi RUN_SERIAL ON TIMEOUT 300 ENVIRONMENT UCXFT_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endif()
