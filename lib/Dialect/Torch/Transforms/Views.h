#ifndef LINSTOCK_DIALECT_TORCH_TRANSFORMS_VIEWS_H
#define LINSTOCK_DIALECT_TORCH_TRANSFORMS_VIEWS_H

#include "Dialect/Torch/Builder.h"

namespace mlir::linstock::torch {

/// The step from a mutable tensor to a view of it, redone on values.
class View {
public:
  /// Nothing if `tensor` is not made by an op that may be a view.
  static std::optional<View> of(Value tensor);

  AtenOp getOp() const { return op; }
  Value getParent() const { return op->getOperand(0); }

  /// What the view shows. `operands` are the op's, with values for tensors.
  Value read(TorchBuilder &builder, ValueRange operands) const;
  /// What the parent holds once the view holds `value`. Null if elements of the
  /// view may overlap, or it reinterprets them.
  Value writeBack(TorchBuilder &builder, ValueRange operands,
                  Value value) const;

private:
  View(AtenOp op, OpResult tensor) : op(op), tensor(tensor) {}

  AtenOp op;
  /// The op's result, or an element unpacked from it.
  OpResult tensor;
};

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_TRANSFORMS_VIEWS_H
