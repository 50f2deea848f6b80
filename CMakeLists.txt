cmake_minimum_required(VERSION 3.25)
project(Linstock LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Linstock.cmake)

add_subdirectory(runtime)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(python)

include(cmake/Package.cmake)
include(cmake/Install.cmake)
