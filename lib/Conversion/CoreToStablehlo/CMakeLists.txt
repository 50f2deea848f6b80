linstock_sources(Builder.cpp CoreToStablehlo.cpp Elementwise.cpp Structured.cpp)
