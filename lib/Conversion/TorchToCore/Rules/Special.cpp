// Special functions that the math dialect lacks.

#include "Conversion/TorchToCore/Registry.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::linstock::torch {

using std::numbers::pi;

/// From here on, the asymptotic series are exact in float64.
constexpr int seriesStart = 10;

static Tensor logarithm(const Tensor &x) { return apply<math::LogOp>(x); }
static Tensor magnitude(const Tensor &x) { return apply<math::AbsFOp>(x); }

/// `coefficients` start with that of the highest power.
static Tensor polynomial(const Tensor &x, ArrayRef<double> coefficients) {
  Tensor sum = constant(*x.emitter, x.dtype, coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = sum * x + coefficient;
  return sum;
}

/// An angle with the tangent of `pi * x`, which is exactly 0 if `x` is whole.
static Tensor halfTurns(const Tensor &x) {
  return (x - apply<math::RoundEvenOp>(x)) * pi;
}

/// Stirling's series, after the reflection and recurrence formulas.
static Tensor logGamma(const Tensor &x) {
  Tensor positive = where(x < 0, 1 - x, x), isSmall = positive < seriesStart;
  Tensor steps = positive;
  for (int step : llvm::seq(1, seriesStart))
    steps = steps * (positive + step);
  Tensor z = where(isSmall, positive + seriesStart, positive);
  Tensor series =
      polynomial(1 / (z * z), {1.0 / 156, -691.0 / 360360, 1.0 / 1188,
                               -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12});
  Tensor y = (z - 0.5) * logarithm(z) - z + std::log(2 * pi) / 2 + series / z -
             logarithm(where(isSmall, steps, 1));
  Tensor sine = magnitude(apply<math::SinOp>(halfTurns(x)));
  y = where(x < 0, std::log(pi) - logarithm(sine) - y, y);
  return where(magnitude(x) == INFINITY, INFINITY,
               where((x == 1) | (x == 2), 0, y));
}

static Tensor digamma(const Tensor &x) {
  Tensor positive = where(x < 0, 1 - x, x), z = positive + seriesStart;
  Tensor w = 1 / (z * z);
  Tensor y = logarithm(z) - 0.5 / z -
             w * polynomial(w, {1.0 / 12, -691.0 / 32760, 1.0 / 132, -1.0 / 240,
                                1.0 / 252, -1.0 / 120, 1.0 / 12});
  y = y - 1 / positive;
  for (int step : llvm::seq(1, seriesStart))
    y = y - 1 / (positive + step);
  Tensor angle = halfTurns(x);
  return where(x < 0,
               where(angle == 0, NAN, y - pi / apply<math::TanOp>(angle)), y);
}

/// Winitzki's approximation, refined by Halley's method.
static Tensor inverseErf(const Tensor &x) {
  constexpr double a = 0.147;
  Tensor target = magnitude(x);
  Tensor tail = apply<math::Log1pOp>(-target) + apply<math::Log1pOp>(target);
  Tensor middle = 2 / (pi * a) + tail / 2;
  Tensor root = apply<math::SqrtOp>(middle * middle - tail / a);
  Tensor y = where(target < 1e-3, target, apply<math::SqrtOp>(root - middle));
  for (int step = 0; step < 3; ++step) {
    Tensor error = where(target < 0.5, apply<math::ErfOp>(y) - target,
                         (1 - target) - apply<math::ErfcOp>(y));
    Tensor slope = 2 * std::numbers::inv_sqrtpi * apply<math::ExpOp>(-(y * y));
    y = y - error / (slope + y * error);
  }
  return apply<math::CopySignOp>(where(target == 1, INFINITY, y), x);
}

void addSpecialRules(Registry &rules) {
  auto inFloat64 = [&](StringRef name, Tensor (*function)(const Tensor &)) {
    rules.lower(name, [=](Call &op) {
      DType dtype =
          isFloating(op.self().dtype) ? op.self().dtype : DType::Float32;
      return convert(function(convert(op.self(), DType::Float64)), dtype);
    });
  };
  inFloat64("lgamma", logGamma);
  inFloat64("digamma", digamma);
  inFloat64("erfinv", inverseErf);
}

} // namespace mlir::linstock::torch
