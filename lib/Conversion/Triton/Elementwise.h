#ifndef LINSTOCK_CONVERSION_TRITON_ELEMENTWISE_H
#define LINSTOCK_CONVERSION_TRITON_ELEMENTWISE_H

// Operands and results here are scalars or tiles, of their `heldType`.

#include "Conversion/Triton/Builder.h"

namespace mlir::linstock::tt {

/// Whether `emitElementwise` takes `op`. Constants count.
bool isElementwise(Operation *op);
Value emitElementwise(KernelBuilder &builder, Operation *op,
                      ValueRange operands);

/// Whether `op` is elementwise, but takes only scalars.
bool callsLibm(Operation *op);
bool isSupported(ExternOp op);
Value emitExtern(KernelBuilder &builder, ExternOp op, ValueRange operands);

/// The float of `type` as an `f32`, if it is narrower. Leaves any other value.
Value widen(KernelBuilder &builder, Value value, Type type);
/// Rounds an `f32` or `f64` to `type`, if that is a float. Those of 8 bits
/// saturate, as on a GPU.
Value narrow(KernelBuilder &builder, Value value, Type type,
             bool towardZero = false);

} // namespace mlir::linstock::tt

#endif // LINSTOCK_CONVERSION_TRITON_ELEMENTWISE_H
