linstock_sources(
  Registration.cpp
)
