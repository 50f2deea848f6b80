linstock_sources(ExpandMath.cpp)
