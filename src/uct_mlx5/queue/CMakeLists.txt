# Stands alone: it uses nothing else in src/, and of UCS only the status header.
add_library(ucxft_mlx5 STATIC
  fault.cc invalidation.cc purge.cc ring.cc send_queue.cc token.cc wqe.cc)
target_include_directories(ucxft_mlx5 PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(ucxft_mlx5 SYSTEM PUBLIC "$<BUILD_INTERFACE:${UCXFT_UCS_INCLUDE_DIRS}>")
target_link_libraries(ucxft_mlx5 PUBLIC PkgConfig::UCXFT_VERBS
                                        $<INSTALL_INTERFACE:PkgConfig::UCXFT_UCS>)
target_compile_features(ucxft_mlx5 PUBLIC cxx_std_20)
