#ifndef LINSTOCK_TARGET_CPU_CPUBACKEND_H
#define LINSTOCK_TARGET_CPU_CPUBACKEND_H

#include "Support/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::linstock::cpu {

enum class Output : uint8_t { LLVM, Assembly, Object };

/// Optimises a module of the LLVM dialect, and returns its text or its bytes.
llvm::Expected<std::string> emit(ModuleOp module, const Target &target,
                                 Output output);

/// Links an object into a shared library, and returns its bytes. The library
/// imports nothing but functions of libc and libm.
llvm::Expected<std::string> link(StringRef object);

} // namespace mlir::linstock::cpu

#endif // LINSTOCK_TARGET_CPU_CPUBACKEND_H
