linstock_sources(SymInt.cpp)
