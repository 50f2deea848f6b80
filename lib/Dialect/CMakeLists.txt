add_subdirectory(Core)
add_subdirectory(Tile)
add_subdirectory(Torch)
