# Finds MLIR, and defines the commands that each folder's CMakeLists.txt uses.

find_package(MLIR 22.1 CONFIG QUIET HINTS ${LINSTOCK_TOOLS}/../lib/cmake/mlir)
linstock_require("${MLIR_FOUND}" "MLIR's CMake package")

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)

include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/lib)
include_directories(${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR})
add_compile_options(-Wall -Wextra -Wno-unused-parameter)

# Adds sources to the compiler library.
function(linstock_sources)
  target_sources(Linstock PRIVATE ${ARGN})
endfunction()

# linstock_tablegen(Ops.td Ops.h.inc -gen-op-decls)
function(linstock_tablegen definitions output)
  set(LLVM_TARGET_DEFINITIONS ${definitions})
  tablegen(MLIR ${output} ${ARGN})
  file(RELATIVE_PATH path ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/${output})
  string(MAKE_C_IDENTIFIER ${path} target)
  add_custom_target(${target} DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${output})
  add_dependencies(Linstock ${target})
endfunction()
