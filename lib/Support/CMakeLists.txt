linstock_sources(Affine.cpp ConstantRanges.cpp Interrupt.cpp MicroKernel.cpp SymInt.cpp Target.cpp TemporaryFile.cpp)
