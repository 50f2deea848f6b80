add_executable(linstock-opt linstock-opt.cpp)
target_link_libraries(linstock-opt PRIVATE Linstock)

if(LINSTOCK_SELF_CONTAINED)
  add_executable(ld.lld ld.lld.cpp)
  target_link_libraries(ld.lld PRIVATE Linstock)
endif()
