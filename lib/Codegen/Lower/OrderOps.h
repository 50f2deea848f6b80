#ifndef LINSTOCK_CODEGEN_LOWER_ORDEROPS_H
#define LINSTOCK_CODEGEN_LOWER_ORDEROPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::linstock::codegen {

/// Unrolling does one op for a whole tile, then the next, which keeps more
/// values alive than there are registers. This moves each value down to just
/// before its first use in the block, and removes those that have none.
void orderForRegisters(func::FuncOp function);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_LOWER_ORDEROPS_H
