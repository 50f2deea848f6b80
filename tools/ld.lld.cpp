// The wheel's linker. It shares the compiler's copy of LLVM.

#include "lld/Common/Driver.h"

LLD_HAS_DRIVER(elf)

int main(int argc, const char **argv) {
  return lld::lldMain({argv, argv + argc}, llvm::outs(), llvm::errs(),
                      {{lld::Gnu, &lld::elf::link}})
      .retCode;
}
