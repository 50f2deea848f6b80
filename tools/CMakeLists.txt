add_executable(linstock-opt linstock-opt.cpp)
target_link_libraries(linstock-opt PRIVATE Linstock)
