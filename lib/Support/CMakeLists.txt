linstock_sources(Affine.cpp SymInt.cpp Target.cpp TemporaryFile.cpp)
