linstock_sources(
  Diagnostics.cpp
  Module.cpp
  NativeProgram.cpp
  Pipelines.cpp
  Registration.cpp
)
