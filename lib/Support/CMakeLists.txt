linstock_sources(SymInt.cpp Target.cpp TemporaryFile.cpp)
