file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
add_library(ucxft_softnic SHARED ${sources})
target_include_directories(ucxft_softnic PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
# rdma-core's headers only: the model lies below its libraries.
target_include_directories(ucxft_softnic SYSTEM PRIVATE ${VERBS_INCLUDE_DIRS})
target_link_libraries(ucxft_softnic PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(ucxft_softnic PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
# When preloaded it may be the first to load libstdc++, and must pick the one that the environment's
# programs need.
set_target_properties(ucxft_softnic PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON BUILD_RPATH "${VERBS_LIBRARY_DIRS}")
