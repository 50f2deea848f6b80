linstock_sources(
  Diagnostics.cpp
  Module.cpp
  Pipelines.cpp
  Registration.cpp
)
