#ifndef LINSTOCK_SUPPORT_RANGE_H
#define LINSTOCK_SUPPORT_RANGE_H

#include <algorithm>
#include <cmath>

namespace mlir::linstock {

/// The numbers from `low` to `high`, both included. Doubles can be infinite,
/// and are exact for the small integers that matter here.
struct Range {
  double low = -INFINITY, high = INFINITY;

  /// Those of an integer type.
  static Range ofBits(unsigned bits, bool isSigned = true) {
    double count = std::ldexp(1, static_cast<int>(bits));
    return isSigned ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
  }

  bool contains(const Range &other) const {
    return low <= other.low && other.high <= high;
  }
  bool isSingle() const { return low == high; }
  double magnitude() const { return std::max(-low, high); }
  Range join(const Range &other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  Range operator+(double offset) const { return {low + offset, high + offset}; }
};

} // namespace mlir::linstock

#endif // LINSTOCK_SUPPORT_RANGE_H
