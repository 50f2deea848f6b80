#ifndef LINSTOCK_SUPPORT_ERF_H
#define LINSTOCK_SUPPORT_ERF_H

#include <array>
#include <numbers>

/// In f32, erf(x) is x * P(x^2) / Q(x^2) to within 7 ulp, and from the limit on
/// it is 1. Coefficients run from the constant term up.
namespace mlir::linstock::erf_fit {

constexpr float kLimit = 3.92F;
constexpr std::array kNumerator{std::numbers::inv_sqrtpi_v<float> * 2,
                                0.19040686F,
                                0.052748777F,
                                0.003765634F,
                                0.00028488316F,
                                2.050085e-06F};
constexpr std::array kDenominator{1.0F,         0.50207645F,   0.11410927F,
                                  0.014969251F, 0.0011625397F, 3.8091715e-05F};

} // namespace mlir::linstock::erf_fit

#endif // LINSTOCK_SUPPORT_ERF_H
