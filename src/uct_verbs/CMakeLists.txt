ucxft_layer(ucxft_verbs ucxft_common PkgConfig::VERBS)
