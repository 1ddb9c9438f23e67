add_subdirectory(queue)
