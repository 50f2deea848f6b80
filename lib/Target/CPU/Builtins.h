#ifndef LINSTOCK_TARGET_CPU_BUILTINS_H
#define LINSTOCK_TARGET_CPU_BUILTINS_H

#include "llvm/IR/Module.h"

namespace mlir::linstock::cpu {

/// Where a CPU can't convert 16-bit floats, LLVM calls functions that only the
/// newest libgcc has. This defines them, if the module has such floats.
void addBuiltins(llvm::Module &module);

} // namespace mlir::linstock::cpu

#endif // LINSTOCK_TARGET_CPU_BUILTINS_H
