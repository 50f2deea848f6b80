#ifndef LINSTOCK_CONVERSION_ONNXTOTORCH_CONVERTER_H
#define LINSTOCK_CONVERSION_ONNXTOTORCH_CONVERTER_H

#include "Conversion/OnnxToTorch/Node.h"

namespace mlir::linstock::onnx {

/// The opset of a node, which is its function's unless it states its own.
int64_t getOpset(Operation *op);

/// Runs each node's rule in program order, and so writes a new function. The
/// old one is only read, so that a graph can be converted more than once.
class Converter {
public:
  /// `fixed` are the arguments to take at their examples' values. `current`
  /// follows the op that is being converted, for the sake of errors.
  Converter(func::FuncOp source, func::FuncOp target, DenseSet<Value> &fixed,
            Operation *&current)
      : source(source), target(target), fixed(fixed), current(current),
        builder(target) {}

  void convertFunction();

  Builder &getBuilder() { return builder; }
  const Datum &lookup(Value value) const { return data.at(value); }
  /// Gives the operands of the region's terminator.
  Results run(Region &region, const Results &arguments);

  /// Thrown to convert the function again, as more arguments are now fixed.
  struct Restart : std::exception {};
  /// Fixes the arguments that `value` is computed from, if any has an example.
  void fixSourcesOf(Value value);

private:
  Tensor readArgument(BlockArgument argument);
  void convert(torch::OperatorOp op, StringRef name);
  void copy(Operation &op);

  func::FuncOp source, target;
  DenseSet<Value> &fixed;
  Operation *&current;
  Builder builder;
  DenseMap<Value, Datum> data;
  /// For the values that are neither tensors nor sequences.
  IRMapping copies;
};

} // namespace mlir::linstock::onnx

#endif // LINSTOCK_CONVERSION_ONNXTOTORCH_CONVERTER_H
