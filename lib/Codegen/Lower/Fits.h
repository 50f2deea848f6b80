#ifndef LINSTOCK_CODEGEN_LOWER_FITS_H
#define LINSTOCK_CODEGEN_LOWER_FITS_H

#include <array>
#include <cstdint>

/// The constants of f32 functions. Coefficients run from the constant term up.
namespace mlir::linstock::codegen::fits {

constexpr int32_t kMantissaBits = 23, kExponentBias = 127;

/// ln 2 in two parts, the first short enough to multiply exactly.
constexpr float kLn2High = 0.693359375F, kLn2Low = -2.12194440e-4F;

/// exp(x), for |x| up to half of ln 2.
constexpr std::array kExp{1.0F,         1.0F,         0.5F,         0.16666578F,
                          0.041666854F, 0.008363163F, 0.0013901294F};

/// 2 atanh(x) = 2x + x^3 * P(x^2)
constexpr std::array kAtanh{2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9};

/// tanh(x) = x * P(x^2) / Q(x^2), and from the limit on it is 1.
constexpr float kTanhLimit = 9.01F;
constexpr std::array kTanhNumerator{1.0F, 0.13380374F, 0.0034948138F,
                                    2.0596315e-05F, 1.3336898e-08F};
constexpr std::array kTanhDenominator{1.0F, 0.4671369F, 0.025874037F,
                                      0.00032843676F, 7.769305e-07F};

} // namespace mlir::linstock::codegen::fits

#endif // LINSTOCK_CODEGEN_LOWER_FITS_H
