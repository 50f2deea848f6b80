add_subdirectory(Core)
add_subdirectory(Stablehlo)
add_subdirectory(Tile)
add_subdirectory(Torch)
