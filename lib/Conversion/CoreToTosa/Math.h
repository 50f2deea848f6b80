#ifndef LINSTOCK_CONVERSION_CORETOTOSA_MATH_H
#define LINSTOCK_CONVERSION_CORETOTOSA_MATH_H

// The functions of f32 that TOSA lacks.

#include "Conversion/CoreToTosa/Arithmetic.h"

namespace mlir::linstock::to_tosa {

Tensor copySign(const Tensor &size, const Tensor &sign);
Tensor roundHalfToEven(const Tensor &x);
Tensor roundHalfAway(const Tensor &x);

Tensor squareRoot(const Tensor &x);
/// These two are rounded as a CPU rounds them, at several times the cost.
Tensor exactSquareRoot(const Tensor &x);
Tensor exactQuotient(const Tensor &a, const Tensor &b);
/// As `fmod`. It is a loop.
Tensor remainder(const Tensor &a, const Tensor &b);

Tensor power(const Tensor &x, const Tensor &y);
Tensor expMinusOne(const Tensor &x);
Tensor logOfOnePlus(const Tensor &x);
Tensor arcTangent(const Tensor &y, const Tensor &x);

/// Between a float and an integer of up to 32 bits. All NaNs are one.
Tensor bitcast(const Tensor &x, Type element);

} // namespace mlir::linstock::to_tosa

#endif // LINSTOCK_CONVERSION_CORETOTOSA_MATH_H
