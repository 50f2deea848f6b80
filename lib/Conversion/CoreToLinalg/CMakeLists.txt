linstock_sources(CoreToLinalg.cpp Reshape.cpp)
