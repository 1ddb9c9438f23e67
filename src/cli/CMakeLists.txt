find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ucxft_cli ${sources})
set_target_properties(ucxft_cli PROPERTIES OUTPUT_NAME ucxft DISABLE_PRECOMPILE_HEADERS ON)
# CLI11 is slow to compile: its functions are compiled once, in cli11.cc, and nothing is optimised.
target_compile_definitions(ucxft_cli PRIVATE CLI11_COMPILE UCXFT_VERSION_TEXT="${PROJECT_VERSION}")
target_compile_options(ucxft_cli PRIVATE -O0)
target_link_libraries(ucxft_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(ucxft_cli PRIVATE ${PROJECT_SOURCE_DIR}/include)

# It finds the rest of the installation from its own place.
ucxft_way(to_lib ${ucxft_bindir} ${ucxft_libdir})
ucxft_way(to_libexec ${ucxft_bindir} ${ucxft_libexecdir})
set_source_files_properties(programs.cc PROPERTIES
  COMPILE_DEFINITIONS "UCXFT_TO_LIB=\"${to_lib}\";UCXFT_TO_LIBEXEC=\"${to_libexec}\"")
add_dependencies(ucxft_cli ucxft_preload)

add_subdirectory(inspect)
