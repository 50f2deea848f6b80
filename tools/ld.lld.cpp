// The wheel's linker. It shares the compiler's copy of LLVM.

#include "Support/Linker.h"

int main(int argc, const char **argv) {
  return mlir::linstock::linkerMain(argc, argv);
}
