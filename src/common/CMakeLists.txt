ucxft_layer(ucxft_common PkgConfig::UCS ${HWLOC_LIBRARY} Threads::Threads)
