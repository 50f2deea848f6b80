#ifndef LINSTOCK_CODEGEN_LOWER_DOTS_H
#define LINSTOCK_CODEGEN_LOWER_DOTS_H

#include "Support/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::linstock::codegen {

/// Replaces each `tile.dot` of vectors by its micro-kernel's instructions.
LogicalResult lowerDots(func::FuncOp function, const Target &target);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_LOWER_DOTS_H
