#ifndef LINSTOCK_DIALECT_TRITON_TRITONOPS_H
#define LINSTOCK_DIALECT_TRITON_TRITONOPS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

namespace mlir::linstock::tt {
inline bool isBlock(Value value) { return isa<TensorType>(value.getType()); }

/// Empty for a scalar.
ArrayRef<int64_t> shapeOf(Value value);

/// A scalar or a block, as `type` is, of `element`.
Type withElement(Type type, Type element);

/// What loading from a pointer, or from a block of them, gives.
Type getPointeeType(Type pointers);
} // namespace mlir::linstock::tt

#include "Dialect/Triton/TritonDialect.h.inc"
#include "Dialect/Triton/TritonGPUDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Triton/TritonTypes.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Triton/TritonOps.h.inc"

#endif // LINSTOCK_DIALECT_TRITON_TRITONOPS_H
