linstock_sources(Affine.cpp Interrupt.cpp SymInt.cpp Target.cpp TemporaryFile.cpp)
