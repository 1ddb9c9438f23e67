find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ucxft_cli ${sources})
set_target_properties(ucxft_cli PROPERTIES OUTPUT_NAME ucxft DISABLE_PRECOMPILE_HEADERS ON)
# CLI11 is slow to compile: its functions are compiled once, in cli11.cc, and nothing is optimised.
target_compile_definitions(ucxft_cli PRIVATE CLI11_COMPILE UCXFT_VERSION_TEXT="${PROJECT_VERSION}")
target_compile_options(ucxft_cli PRIVATE -O0)
target_link_libraries(ucxft_cli PRIVATE CLI11::CLI11)
add_subdirectory(inspect)
