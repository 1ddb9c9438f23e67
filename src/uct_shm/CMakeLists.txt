ucxft_layer(ucxft_shm ucxft_common PkgConfig::UCXFT_UCT)
