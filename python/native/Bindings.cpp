#include <nanobind/nanobind.h>

NB_MODULE(_native, m) { m.doc() = "Linstock's compiler and runtime. Private."; }
