# Finds LLVM's tools before CMake tries a compiler, so that it can say what to install.

function(linstock_require found what)
  if(NOT found)
    message(FATAL_ERROR "Linstock is built with MLIR, LLVM, Clang and LLD 22.1, and ${what} is "
      "missing. On Debian, or on Ubuntu with LLVM's apt repository:\n"
      "  sudo apt-get install clang-22 libmlir-22-dev libzstd-dev lld-22 llvm-22-dev "
      "mlir-22-tools python3-dev zlib1g-dev\n"
      "Or without root, in an active conda environment:\n"
      "  conda install -c conda-forge mlir=22.1 clangxx=22.1 lld=22.1 zlib\n"
      "If MLIR is somewhere else, set MLIR_DIR to its lib/cmake/mlir.")
  endif()
endfunction()

set(hints ${MLIR_DIR} $ENV{MLIR_DIR})
list(TRANSFORM hints APPEND /../../../bin)
find_program(LINSTOCK_TABLEGEN NAMES mlir-tblgen-22 mlir-tblgen NAMES_PER_DIR HINTS ${hints})
linstock_require("${LINSTOCK_TABLEGEN}" MLIR)
file(REAL_PATH ${LINSTOCK_TABLEGEN} tablegen)
cmake_path(GET tablegen PARENT_PATH LINSTOCK_TOOLS)

find_program(LINSTOCK_CLANG clang-22 HINTS ${LINSTOCK_TOOLS})
find_program(LINSTOCK_CLANGXX NAMES clang++-22 clang++ NAMES_PER_DIR HINTS ${LINSTOCK_TOOLS})
find_program(LINSTOCK_LLD NAMES ld.lld-22 ld.lld NAMES_PER_DIR HINTS ${LINSTOCK_TOOLS})
linstock_require("${LINSTOCK_CLANG}" Clang)
linstock_require("${LINSTOCK_CLANGXX}" Clang)
linstock_require("${LINSTOCK_LLD}" LLD)

# scikit-build-core fills in CC and CXX with Python's compiler, so pyproject.toml passes the user's.
if(NOT CMAKE_C_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CC}))
  set(CMAKE_C_COMPILER ${LINSTOCK_CLANG} CACHE FILEPATH "" FORCE)
endif()
if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  set(CMAKE_CXX_COMPILER ${LINSTOCK_CLANGXX} CACHE FILEPATH "" FORCE)
endif()
