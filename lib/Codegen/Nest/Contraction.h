#ifndef LINSTOCK_CODEGEN_NEST_CONTRACTION_H
#define LINSTOCK_CODEGEN_NEST_CONTRACTION_H

#include "Codegen/Nest/Nest.h"

namespace mlir::linstock::codegen {

/// A nest that sums products, and uses its operands more than once: a matrix
/// product or a convolution, whatever op it came from.
struct Contraction {
  static std::optional<Contraction> match(const Nest &nest);

  /// Read a scalar at a time, in any layout.
  Expr streamed;
  /// Read a vector at a time, so worth packing. Weights, if either is.
  Expr packed;
  /// Parallel loops that index both operands, the streamed one alone, and the
  /// packed one alone.
  Indices batch, rows, columns;

  /// Makes `nest` sum the products of other operands.
  void setOperands(Nest &nest, Expr newStreamed, Expr newPacked);
};

bool readsOnlyConstants(const Expr &expr);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_CONTRACTION_H
