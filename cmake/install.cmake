# What is installed. No file names the prefix: each finds it from its own place.

include(CMakePackageConfigHelpers)
set(templates ${PROJECT_SOURCE_DIR}/contrib/packaging)
set(generated ${PROJECT_BINARY_DIR}/packaging)

function(ucxft_install_program target directory)
  ucxft_way(way ${directory} ${ucxft_libdir})
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${way})
  install(TARGETS ${target} DESTINATION ${directory})
endfunction()

# In the template, @to_prefix@ is the way from `directory` to the prefix.
function(ucxft_install_template template directory name)
  ucxft_way(to_prefix ${directory} .)
  configure_file(${templates}/${template} ${generated}/${name} @ONLY)
  install(FILES ${generated}/${name} DESTINATION ${directory})
endfunction()

set_target_properties(ucxft_mlx5 PROPERTIES EXPORT_NAME mlx5)
install(TARGETS ucxft ucxft_mlx5 EXPORT ucxft DESTINATION ${ucxft_libdir}
        INCLUDES DESTINATION ${ucxft_includedir})
install(TARGETS ucxft_preload DESTINATION ${ucxft_libdir})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${ucxft_includedir} PATTERN detail EXCLUDE)
ucxft_install_program(ucxft_cli ${ucxft_bindir})
ucxft_install_program(ucxft_inspect ${ucxft_libexecdir})
if(TARGET gtest_hardware)
  ucxft_install_program(gtest_hardware ${ucxft_libexecdir})
endif()

set(package ${ucxft_libdir}/cmake/ucxft)
install(EXPORT ucxft NAMESPACE ucxft:: FILE ucxft-targets.cmake DESTINATION ${package})
ucxft_install_template(ucxft-config.cmake.in ${package} ucxft-config.cmake)
write_basic_package_version_file(${generated}/ucxft-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${generated}/ucxft-config-version.cmake DESTINATION ${package})

ucxft_install_template(ucxft.pc.in ${ucxft_libdir}/pkgconfig ucxft.pc)
ucxft_install_template(ucxft-mlx5.pc.in ${ucxft_libdir}/pkgconfig ucxft-mlx5.pc)
ucxft_install_template(modulefile.in ${ucxft_datarootdir}/modulefiles/ucxft
                       ${PROJECT_VERSION}-ucx${ucx_series})
ucxft_install_template(ucxft.1.in ${ucxft_mandir}/man1 ucxft.1)

# GNUInstallDirs would name a parent project here.
set(manual ${ucxft_datarootdir}/doc/ucxft)
install(FILES README.md CHANGELOG.md DESTINATION ${manual})
install(FILES LICENSE DESTINATION ${manual} RENAME copyright)
install(DIRECTORY docs DESTINATION ${manual})
