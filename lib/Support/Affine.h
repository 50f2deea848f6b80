#ifndef LINSTOCK_SUPPORT_AFFINE_H
#define LINSTOCK_SUPPORT_AFFINE_H

#include "Support/SymInt.h"

namespace mlir::linstock {

/// The value of `expr`, given those of its dimensions and then its symbols.
SymInt evaluateAffine(AffineExpr expr, ArrayRef<SymInt> operands,
                      unsigned numDims);

} // namespace mlir::linstock

#endif // LINSTOCK_SUPPORT_AFFINE_H
