ucxft_layer(ucxft_tcp ucxft_common PkgConfig::UCXFT_NETLINK)
