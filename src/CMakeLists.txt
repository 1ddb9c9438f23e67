add_subdirectory(cli)
add_subdirectory(uct_verbs)
add_subdirectory(uct_mlx5)
