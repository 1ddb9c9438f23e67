# A static library of the sources in the current folder. The arguments are what it may use.
function(ucxft_layer name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
endfunction()

add_subdirectory(common)
add_subdirectory(uct_verbs)
add_subdirectory(uct_mlx5)
add_subdirectory(cli)
