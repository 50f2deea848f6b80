# Puts what the compiler needs of MLIR and LLVM into its own library.

# LLVM's targets for these archives depend on its shared library, so they are named as files. LLD
# takes them in any order. A program that links Linstock takes from them only what it lacks.
set(folder ${LLVM_LIBRARY_DIR})
file(GLOB archives ${folder}/libMLIR*.a ${folder}/libLLVM*.a ${folder}/libPolly*.a
  ${folder}/liblldCommon.a ${folder}/liblldELF.a)
target_link_libraries(Linstock PUBLIC ${archives} ZLIB::ZLIB zstd::libzstd_shared)
target_link_options(Linstock PUBLIC -fuse-ld=lld LINKER:--gc-sections LINKER:--as-needed)
target_sources(Linstock PRIVATE Support/Linker.cpp Support/OldGlibc.cpp)

# A version on each symbol keeps another LLVM in the process from standing in for this one.
file(CONFIGURE OUTPUT versions.map CONTENT "LINSTOCK { global: *; };")
target_link_options(Linstock PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map)
