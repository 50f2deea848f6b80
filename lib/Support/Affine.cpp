#include "Support/Affine.h"

namespace mlir::linstock {

SymInt evaluateAffine(AffineExpr expr, ArrayRef<SymInt> operands,
                      unsigned numDims) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return operands[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return operands[numDims + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  SymInt a = evaluateAffine(binary.getLHS(), operands, numDims);
  SymInt b = evaluateAffine(binary.getRHS(), operands, numDims);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::Mod:
    return a.mod(b);
  case AffineExprKind::CeilDiv:
    return a.ceilDiv(b);
  default:
    return a.floorDiv(b);
  }
}

} // namespace mlir::linstock
