linstock_sources(CPU/Builtins.cpp CPU/CPUBackend.cpp)

add_subdirectory(Hexagon)
