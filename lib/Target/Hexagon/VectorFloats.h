#ifndef LINSTOCK_TARGET_HEXAGON_VECTORFLOATS_H
#define LINSTOCK_TARGET_HEXAGON_VECTORFLOATS_H

#include "llvm/IR/Module.h"

namespace linstock::hvx {

/// How to do the few float instructions that the `Splitter` leaves: add,
/// subtract, multiply and convert.
enum class Floats : uint8_t {
  /// On HVX, in qfloat.
  Vector,
  /// A lane at a time, since no QEMU has HVX's floats.
  Scalar,
  /// Likewise, under a model of qfloat: an operand that is not finite ends the
  /// process, and the last bit of a sum or a product is always set.
  Checked,
};

void lowerFloats(llvm::Module &module, Floats floats);

} // namespace linstock::hvx

#endif // LINSTOCK_TARGET_HEXAGON_VECTORFLOATS_H
