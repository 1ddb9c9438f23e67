# `cpack` makes a tarball and, if UCX is Debian's own, a .deb.

set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
set(CPACK_PACKAGE_CONTACT "The ucxft authors")
set(CPACK_PACKAGE_VENDOR "The ucxft authors")
set(CPACK_PACKAGE_DESCRIPTION "A library with the ABI of UCX's UCP layer, and the command that puts it under an
unmodified job. This build is for UCX ${ucx_series}.")
set(CPACK_PACKAGE_FILE_NAME ucxft-${PROJECT_VERSION}-ucx${ucx_series}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "/\\.env(/|$)" "^${PROJECT_SOURCE_DIR}/build[^/]*/")

# A .deb could not depend on a UCX that dpkg does not know.
if(UCXFT_UCS_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE ucx${ucx_series})
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libucx0 (>= ${ucx_series}), libucx0 (<< ${ucx_next_series}~)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin | mpich, libucx-dev, libibverbs-dev")

include(CPack)
