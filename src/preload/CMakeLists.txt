# The entry points are read off the library, so that none can be missed on any version of UCX.
add_custom_command(OUTPUT entry_points.cc DEPENDS ucxft list_entry_points.cmake
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:ucxft> -DOUTPUT=entry_points.cc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/list_entry_points.cmake
  VERBATIM)

add_library(ucxft_preload MODULE entry_points.cc library.cc memory_hooks.cc runtimes.cc)
target_include_directories(ucxft_preload PRIVATE ${PROJECT_SOURCE_DIR}/src
                                                 ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ucxft_preload SYSTEM PRIVATE ${UCXFT_UCS_INCLUDE_DIRS})
target_compile_definitions(ucxft_preload PRIVATE UCXFT_LIBRARY="$<TARGET_SONAME_FILE_NAME:ucxft>")
# Every shell and launcher of a job loads it, so it must bring in nothing but libc.
target_compile_options(ucxft_preload PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(ucxft_preload PRIVATE ${CMAKE_DL_LIBS})
target_link_options(ucxft_preload PRIVATE -Wl,--as-needed -Wl,--no-undefined
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ucxft_preload PROPERTIES DISABLE_PRECOMPILE_HEADERS ON INSTALL_RPATH ""
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
