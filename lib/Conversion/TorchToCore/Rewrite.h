#ifndef LINSTOCK_CONVERSION_TORCHTOCORE_REWRITE_H
#define LINSTOCK_CONVERSION_TORCHTOCORE_REWRITE_H

#include "Conversion/TorchToCore/Call.h"

namespace mlir::linstock::torch {

/// An operand for a new op: a value, or a constant or a list to be made.
struct Argument : std::variant<std::nullopt_t, Value, bool, int64_t, double,
                               StringRef, std::vector<Argument>> {
  using variant::variant;
  // NOLINTNEXTLINE(*-explicit-*)
  Argument(DType dtype) : variant(static_cast<int64_t>(dtype)) {}
};
using Arguments = std::vector<Argument>;
using Values = SmallVector<Value, 1>;

/// One use of an operator, as its decomposition sees it. Each op that this
/// makes is interpreted at once, which gives it its result types.
class Rewrite : public Call {
public:
  Rewrite(AtenOp op, Interpreter &interpreter)
      : Call(op, interpreter), builder(op.getLoc(), op) {}

  /// An operand, as a value of the torch dialect.
  Value value(StringRef name) { return op->getOperand(positionOf(name)); }
  /// What is known of a tensor of the torch dialect.
  Tensor inspect(Value tensor);

  /// Makes the op "aten.`name`". Operands that are left out get their defaults.
  Values callAll(StringRef name, Arguments arguments);
  Value call(StringRef name, Arguments arguments) {
    return callAll(name, std::move(arguments)).front();
  }

  Value convert(Value tensor, DType dtype);
  /// An operand, in the dtype that arithmetic on it is done in.
  Value widened(StringRef name);
  /// The elements of an operand that is a list.
  Arguments elements(StringRef name);
  Arguments sizesOf(Value tensor);
  /// The product of some integers.
  Argument product(ArrayRef<Argument> factors);

private:
  Value materialize(const Argument &argument);

  ImplicitLocOpBuilder builder;
};

} // namespace mlir::linstock::torch

#endif // LINSTOCK_CONVERSION_TORCHTOCORE_REWRITE_H
