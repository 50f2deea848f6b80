linstock_sources(NormalizeLinalg.cpp)
