#ifndef LINSTOCK_CODEGEN_EMIT_PROGRAMEMITTER_H
#define LINSTOCK_CODEGEN_EMIT_PROGRAMEMITTER_H

#include "Codegen/Nest/Program.h"
#include "Support/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::linstock::codegen {

/// Adds the kernels, and the entry points of the C ABI, to `module`.
void emitProgram(ModuleOp module, const Program &program, const Target &target);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_EMIT_PROGRAMEMITTER_H
