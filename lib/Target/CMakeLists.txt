linstock_sources(CPU/Builtins.cpp CPU/CPUBackend.cpp)
