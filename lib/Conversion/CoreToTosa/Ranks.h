#ifndef LINSTOCK_CONVERSION_CORETOTOSA_RANKS_H
#define LINSTOCK_CONVERSION_CORETOTOSA_RANKS_H

#include "mlir/IR/Operation.h"

namespace mlir::linstock::to_tosa {

/// TOSA's level 8K allows 6 dimensions. In each op that has more, merges those
/// that it treats alike.
void lowerRanks(Operation *root);

} // namespace mlir::linstock::to_tosa

#endif // LINSTOCK_CONVERSION_CORETOTOSA_RANKS_H
