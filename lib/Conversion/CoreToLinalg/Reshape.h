#ifndef LINSTOCK_CONVERSION_CORETOLINALG_RESHAPE_H
#define LINSTOCK_CONVERSION_CORETOLINALG_RESHAPE_H

#include "mlir/IR/Builders.h"

namespace mlir::linstock {

/// Reshapes `input` from the sizes `from` to the sizes `to`, with at most one
/// `tensor.collapse_shape` and one `tensor.expand_shape`.
Value buildReshape(ImplicitLocOpBuilder &b, Value input,
                   ArrayRef<OpFoldResult> from, ArrayRef<OpFoldResult> to);

} // namespace mlir::linstock

#endif // LINSTOCK_CONVERSION_CORETOLINALG_RESHAPE_H
