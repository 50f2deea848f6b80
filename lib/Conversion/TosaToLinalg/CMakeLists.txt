linstock_sources(Guards.cpp TosaToLinalg.cpp)
