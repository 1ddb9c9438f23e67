add_subdirectory(queue)
ucxft_layer(ucxft_mlx5_lane ucxft_mlx5 ucxft_verbs)
