#ifndef LINSTOCK_CONVERSION_ONNXTOTORCH_RULES_SHARED_H
#define LINSTOCK_CONVERSION_ONNXTOTORCH_RULES_SHARED_H

// The parts of rules that other rules are built from.

#include "Conversion/OnnxToTorch/Node.h"

namespace mlir::linstock::onnx {

/// As `Cast`. Unless it `saturates`, what is too large for a float of 8 bits
/// becomes an infinity or NaN.
Tensor castTo(const Tensor &x, DType dtype, bool saturates);

/// Splits each byte of the last dimension into numbers of `bits` bits, from the
/// lowest.
Tensor unpackBytes(const Tensor &bytes, int64_t bits);

/// Windows that slide over the dimensions after the first two.
struct Windows {
  /// Reads the node's strides and dilations, and its explicit padding.
  Windows(const Node &node, Ints sizes);

  int64_t rank() const { return std::ssize(sizes); }
  /// How many elements a window reaches across.
  Int span(int64_t axis) const {
    return (sizes[axis] - 1) * dilations[axis] + 1;
  }
  /// How many windows fit in `length` elements and their padding.
  Int count(int64_t axis, const Int &length) const {
    return (length + low[axis] + high[axis] - span(axis)) / strides[axis] + 1;
  }
  /// The coordinate of each window's elements along one axis, counted from the
  /// start of the input. Its dimensions are those of a window, then `counts`.
  Tensor positions(Builder &builder, int64_t axis, const Ints &counts) const;

  Ints sizes, low, high;
  Dims strides, dilations;
};

/// As `Conv`, with the attributes of `node`.
Tensor convolve(const Node &node, Tensor x, const Tensor &filter,
                const OptionalTensor &bias);

/// As `DynamicQuantizeLinear`: the levels, the scale and the zero point.
Tensors quantizeDynamically(const Tensor &x);

/// The greatest or least elements along `axes`, which may have none.
Tensor reduceToExtreme(Tensor x, const Dims &axes, bool keepsDims,
                       bool isGreatest);

/// A function that is both an operator and an option of recurrent layers.
struct Activation {
  StringLiteral name;
  /// How many of alpha and beta it takes, and their defaults.
  int parameters;
  double alpha, beta;
  Tensor (*apply)(const Tensor &x, double alpha, double beta);
};
/// Null if there is none of that name.
const Activation *findActivation(StringRef name);

} // namespace mlir::linstock::onnx

#endif // LINSTOCK_CONVERSION_ONNXTOTORCH_RULES_SHARED_H
