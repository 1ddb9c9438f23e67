# Each measures one thing for 'contrib/dev bench NAME'. None links ucxft, so that the same program
# runs on stock UCX too.
pkg_check_modules(STOCK_UCP REQUIRED IMPORTED_TARGET ucx)

function(add_probe name)
  add_executable(${name}_probe ${name}.cc)
  target_link_libraries(${name}_probe PRIVATE ${ARGN})
endfunction()

add_probe(rails mpi_support)
add_probe(timeline mpi_support)
add_probe(startup mpi_support)
add_probe(keeper mpi_support)
add_probe(matching PkgConfig::STOCK_UCP)
add_probe(instructions PkgConfig::STOCK_UCP ucxft_softnic ${CMAKE_DL_LIBS})
add_probe(purge ucxft_mlx5)
target_include_directories(purge_probe PRIVATE ../gtest)
