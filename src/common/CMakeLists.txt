ucxft_layer(ucxft_common PkgConfig::UCXFT_UCS ${UCXFT_HWLOC_LIBRARY} Threads::Threads)
