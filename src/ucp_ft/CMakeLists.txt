ucxft_layer(ucxft_ft ucxft_common)
