file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ucxft_fuzz ${sources})
target_include_directories(ucxft_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(ucxft_fuzz PRIVATE ucxft_ucp)

if(UCXFT_LIBFUZZER)
  target_compile_definitions(ucxft_fuzz PRIVATE UCXFT_LIBFUZZER)
  target_link_options(ucxft_fuzz PRIVATE -fsanitize=fuzzer)
elseif(UCXFT_SANITIZE STREQUAL "address")
  add_test(NAME fuzz.seeded
           COMMAND ${PROJECT_SOURCE_DIR}/contrib/testnet isolate $<TARGET_FILE:ucxft_fuzz>)
  set_tests_properties(fuzz.seeded PROPERTIES LABELS unit TIMEOUT 600)
else()
  # It finds little without the sanitizers.
  set_target_properties(ucxft_fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
