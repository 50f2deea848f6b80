linstock_sources(Passes.cpp Refinement.cpp)
