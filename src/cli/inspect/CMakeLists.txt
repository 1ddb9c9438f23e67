file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ucxft_inspect ${sources} $<FILTER:$<TARGET_OBJECTS:ucxft_cli>,INCLUDE,/cli11\\.cc>)
set_target_properties(ucxft_inspect PROPERTIES
  OUTPUT_NAME ucxft-inspect RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ucxft_libexecdir})
# It mostly waits, and optimising it would triple the time that it takes to build.
target_compile_options(ucxft_inspect PRIVATE -Og)
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS CLI11_COMPILE)
set_source_files_properties(main.cc json.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(ucxft_inspect PRIVATE ucxft CLI11::CLI11 nlohmann_json::nlohmann_json
  PkgConfig::UCS PkgConfig::NETLINK PkgConfig::VERBS Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(ucxft_inspect ucxft_cli)
