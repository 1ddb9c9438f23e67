# Writes OUTPUT, which forwards each function that LIBRARY exports.
execute_process(COMMAND ${NM} --dynamic --defined-only --portability ${LIBRARY}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "uc[a-z0-9_]+ T" functions "${symbols}")
list(FILTER functions EXCLUDE REGEX "^ucxft_private_")
set(code "#include \"preload/forward.h\"\n\n")
foreach(function IN LISTS functions)
  string(REPLACE " T" "" function ${function})
  if(function MATCHES "^ucp_device_") # they have no header, and read no argument
    string(APPEND code "extern \"C\" uint64_t ${function}();\n")
  endif()
  string(APPEND code "UCXFT_FORWARD(${function})\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
