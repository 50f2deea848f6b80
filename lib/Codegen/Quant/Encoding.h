#ifndef LINSTOCK_CODEGEN_QUANT_ENCODING_H
#define LINSTOCK_CODEGEN_QUANT_ENCODING_H

#include "Codegen/Quant/Definitions.h"

namespace mlir::linstock::codegen {

/// A number that is `(level - zero) * scale`, or 0 where a guard is negative.
struct Encoding {
  /// Finds the parts of `value`, however the program spelled them.
  static std::optional<Encoding> match(const Expr &value,
                                       const Definitions &definitions);

  /// An integer with at most 256 values. It may be read only inside the guards.
  Expr level;
  bool isSigned = true;
  /// Of any type, and null if there is none.
  Expr zero = nullptr, scale = nullptr;
  Indices guards = {};
  /// Whether the program rounds it to a 16-bit float on the way.
  bool isRounded = false;

  Range range() const;
  bool fitsNibble() const { return range().high - range().low < 16; }
  /// Whether the scale or the zero point changes with `loop`.
  bool variesWith(const SymInt &loop) const;
  /// `serial` are the loops of the sum that it is a term of.
  Format describe(ArrayRef<SymInt> serial) const;
};

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_QUANT_ENCODING_H
