linstock_sources(
  CodeCache.cpp
  Diagnostics.cpp
  Module.cpp
  NativeProgram.cpp
  Pipelines.cpp
  Registration.cpp
)
