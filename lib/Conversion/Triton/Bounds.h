#ifndef LINSTOCK_CONVERSION_TRITON_BOUNDS_H
#define LINSTOCK_CONVERSION_TRITON_BOUNDS_H

#include "Conversion/Triton/Tile.h"

namespace mlir::linstock::tt {

/// Whether `boundsOf` takes `value`.
bool hasBounds(Value value);
/// No element of a block of integers or pointers is outside these two `i64`s.
std::pair<Value, Value> boundsOf(Scope &scope, Value value);

} // namespace mlir::linstock::tt

#endif // LINSTOCK_CONVERSION_TRITON_BOUNDS_H
