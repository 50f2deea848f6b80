# ASan and UBSan for everything. Python has to preload their runtime, so it is the shared one.

# Generated kernels carry no type for UBSan to check a call against.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -gline-tables-only -fno-omit-frame-pointer)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
  OUTPUT_VARIABLE runtimes OUTPUT_STRIP_TRAILING_WHITESPACE)
add_link_options(${sanitizers} -shared-libsan LINKER:-rpath,${runtimes})
