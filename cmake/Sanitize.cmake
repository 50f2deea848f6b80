# ASan and UBSan for everything. Python has to preload their runtime, so it is the shared one.

# Generated kernels carry no type for UBSan to check a call against.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -gline-tables-only -fno-omit-frame-pointer)
add_link_options(${sanitizers} -shared-libsan -frtlib-add-rpath)
