file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ucxft_inspect ${sources} $<FILTER:$<TARGET_OBJECTS:ucxft_cli>,INCLUDE,/cli11\\.cc>)
set_target_properties(ucxft_inspect PROPERTIES
  OUTPUT_NAME ucxft-inspect RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ucxft_libexecdir}
  DISABLE_PRECOMPILE_HEADERS ON)
# It mostly waits, so optimising it would only slow the build.
target_compile_options(ucxft_inspect PRIVATE -O0)
target_compile_definitions(ucxft_inspect PRIVATE CLI11_COMPILE)
target_link_libraries(ucxft_inspect PRIVATE ucxft CLI11::CLI11 nlohmann_json::nlohmann_json
  PkgConfig::UCXFT_UCS PkgConfig::UCXFT_NETLINK Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(ucxft_inspect ucxft_cli)
