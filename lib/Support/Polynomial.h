#ifndef LINSTOCK_SUPPORT_POLYNOMIAL_H
#define LINSTOCK_SUPPORT_POLYNOMIAL_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"

namespace mlir::linstock {

/// Horner's rule, for whatever builds the arithmetic. Coefficients run from the
/// constant term up, and `step(sum, c)` gives `sum * x + c`.
auto evaluatePolynomial(llvm::ArrayRef<float> coefficients, auto constant,
                        auto step) {
  auto sum = constant(coefficients.back());
  for (float coefficient : llvm::reverse(coefficients.drop_back()))
    sum = step(sum, constant(coefficient));
  return sum;
}

} // namespace mlir::linstock

#endif // LINSTOCK_SUPPORT_POLYNOMIAL_H
