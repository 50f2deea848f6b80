#ifndef LINSTOCK_CONVERSION_ROUNDING_H
#define LINSTOCK_CONVERSION_ROUNDING_H

#include "Dialect/Core/CoreOps.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::linstock {

/// Whether an error in the last place of the op's result could become a whole
/// unit: it is compared, or is rounded before any sum of products.
inline bool isRounded(Operation *op) {
  if (llvm::any_of(op->getUsers(), llvm::IsaPred<arith::CmpFOp>))
    return true;
  SetVector<Operation *> reached(op->user_begin(), op->user_end());
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *user = reached[next];
    if (isa<arith::FPToSIOp, math::CeilOp, math::FloorOp, math::RoundEvenOp,
            math::RoundOp, math::TruncOp>(user))
      return true;
    if (!isa<arith::CmpFOp, core::ContractOp, core::ConvolutionOp>(user))
      reached.insert_range(user->getUsers());
  }
  return false;
}

} // namespace mlir::linstock

#endif // LINSTOCK_CONVERSION_ROUNDING_H
