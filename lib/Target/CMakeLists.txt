linstock_sources(CPU/CPUBackend.cpp)
