# cmake -S examples/backend -B build/backend -DCMAKE_PREFIX_PATH=PREFIX

cmake_minimum_required(VERSION 3.25)
project(CBackend LANGUAGES C CXX)

find_package(Linstock CONFIG REQUIRED)

add_executable(torch-to-c TorchToC.cpp)
target_link_libraries(torch-to-c PRIVATE Linstock::Linstock)
