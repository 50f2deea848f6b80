cmake_minimum_required(VERSION 3.25)
include(cmake/Toolchain.cmake)
project(Linstock LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(LINSTOCK_SELF_CONTAINED "Link MLIR and LLVM statically, and build a linker to go with them")
option(LINSTOCK_SANITIZE "Build with sanitizers, and build the fuzzers")

include(cmake/Linstock.cmake)
if(LINSTOCK_SANITIZE)
  include(cmake/Sanitize.cmake)
endif()

add_subdirectory(runtime)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(python)

if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  add_subdirectory(test/native)
  include(cmake/Package.cmake)
endif()
