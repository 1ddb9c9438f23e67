add_subdirectory(uct_mlx5)
