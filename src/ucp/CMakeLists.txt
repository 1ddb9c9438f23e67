add_subdirectory(config)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/config/[^/]*$")
# The simulator links these objects too.
add_library(ucxft_ucp OBJECT ${sources})
target_link_libraries(ucxft_ucp PUBLIC ucxft_config ucxft_ft ucxft_shm ucxft_tcp ucxft_mlx5_lane)
target_link_libraries(ucxft_ucp PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(ucxft_ucp PRIVATE UCXFT_VERSION="${PROJECT_VERSION}")
target_compile_options(ucxft_ucp PRIVATE -fno-semantic-interposition)

add_library(ucxft SHARED)
target_link_libraries(ucxft PRIVATE ucxft_ucp INTERFACE PkgConfig::UCXFT_UCS)
target_include_directories(ucxft INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Calls between our own entry points must never be bound to stock UCX's. The library is not
# unloaded, as its fork and signal handlers would outlive it.
target_link_options(ucxft PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    -Wl,-Bsymbolic-functions -Wl,-z,nodelete -Wl,--no-undefined)
set_target_properties(ucxft PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The data path crosses many small files.
if(NOT UCXFT_SANITIZE AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  set_target_properties(ucxft ucxft_ucp PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
