#ifndef LINSTOCK_DIALECT_TORCH_BUILDER_H
#define LINSTOCK_DIALECT_TORCH_BUILDER_H

#include "Dialect/Torch/AtenOp.h"
#include "Dialect/Torch/DType.h"

#include "mlir/IR/Builders.h"

#include <variant>

namespace mlir::linstock::torch {

/// An operand for a new op: a value, or a constant or a list to be made.
struct Argument : std::variant<std::nullopt_t, Value, bool, int64_t, double,
                               StringRef, std::vector<Argument>> {
  using variant::variant;
  // NOLINTNEXTLINE(*-explicit-*)
  Argument(DType dtype) : variant(static_cast<int64_t>(dtype)) {}
};
using Arguments = std::vector<Argument>;

/// Makes ops of the torch dialect, as a line of Python would call them.
class TorchBuilder : public ImplicitLocOpBuilder {
public:
  /// Builds before `op`, at its location.
  explicit TorchBuilder(Operation *op, Listener *listener = nullptr)
      : ImplicitLocOpBuilder(op->getLoc(), op, listener) {}

  Value materialize(const Argument &argument);

  /// Makes the operator `name`, from which "aten." is left out. Operands that
  /// are left out get their defaults. Nothing is known of a tensor result.
  AtenOp make(StringRef name, ArrayRef<Argument> arguments);
  Value call(StringRef name, ArrayRef<Argument> arguments) {
    return make(name, arguments)->getResult(0);
  }

  /// `value` as a `type`, which must be compatible with its own.
  Value cast(Value value, Type type);
};

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_BUILDER_H
