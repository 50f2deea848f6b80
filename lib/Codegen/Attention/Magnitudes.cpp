#include "Codegen/Attention/Magnitudes.h"

#include "Codegen/Nest/Arithmetic.h"
#include "Codegen/Quant/NestBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::linstock::codegen {

bool Magnitudes::isTracked(const Expr &operand) const { return false; }

Expr Magnitudes::bound(Sections::iterator &section, const Expr &operand,
                       const SymInt &isNeeded) {
  NestBuilder builder(program, section->nests, section->nests.end());
  Indices loops = builder.countersOf(operand);
  loops.insert(loops.begin(), SymInt::counter(isNeeded));
  return builder.reduce<arith::MaximumFOp>(
      makeZero(operand->type), makeApply<math::AbsFOp>(operand), loops);
}

void Magnitudes::trackWrites() {}

} // namespace mlir::linstock::codegen
