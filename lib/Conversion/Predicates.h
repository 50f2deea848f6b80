#ifndef LINSTOCK_CONVERSION_PREDICATES_H
#define LINSTOCK_CONVERSION_PREDICATES_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock {

/// The comparison that holds exactly when `predicate` does not, NaN included.
inline arith::CmpFPredicate getOpposite(arith::CmpFPredicate predicate) {
  using enum arith::CmpFPredicate;
  for (auto [ordered, unordered] : {std::pair(AlwaysFalse, AlwaysTrue),
                                    {OEQ, UNE},
                                    {ONE, UEQ},
                                    {OGT, ULE},
                                    {OGE, ULT},
                                    {OLT, UGE},
                                    {OLE, UGT},
                                    {ORD, UNO}})
    if (predicate == ordered || predicate == unordered)
      return predicate == ordered ? unordered : ordered;
  llvm_unreachable("unknown predicate");
}

} // namespace mlir::linstock

#endif // LINSTOCK_CONVERSION_PREDICATES_H
