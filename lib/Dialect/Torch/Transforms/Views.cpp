#include "Dialect/Torch/Transforms/Views.h"

#include "Dialect/Torch/Aliases.h"
#include "Dialect/Torch/TorchOps.h"
#include "Dialect/Torch/Transforms/Sharing.h"

namespace mlir::linstock::torch {

std::optional<View> View::of(Value tensor) {
  auto unpack = tensor.getDefiningOp<ListUnpackOp>();
  auto op = (unpack ? unpack.getList() : tensor).getDefiningOp<AtenOp>();
  if (!op || !mayBeView(op))
    return std::nullopt;
  return View(op, cast<OpResult>(tensor));
}

Value View::read(TorchBuilder &builder, ValueRange operands) const {
  auto redo = [&](Operation *step, ValueRange inputs) {
    Operation *copy = builder.clone(*step);
    copy->setOperands(inputs);
    for (Value result : copy->getResults())
      result.setType(withValueTensors(result.getType()));
    return copy->getResults();
  };
  ValueRange results = redo(op, operands);
  if (tensor.getOwner() != op)
    results = redo(tensor.getOwner(), results);
  return results[tensor.getResultNumber()];
}

Value View::writeBack(TorchBuilder &builder, ValueRange operands,
                      Value value) const {
  StringRef name = getOp().getBaseName();
  auto is = [&](std::initializer_list<StringRef> names) {
    return llvm::is_contained(names, name);
  };
  Value parent = operands[0];
  Arguments arguments(operands.begin(), operands.end());
  auto likeParent = [&](Value x) {
    return builder.call("view", {x, builder.call("size", {parent})});
  };

  if (name.ends_with("dropout") ||
      is({"alias", "detach", "data", "contiguous", "cpu", "to", "type_as"}))
    return value;
  if (getOp().getOperatorName() != "aten.view.dtype" &&
      is({"view", "view_as", "_unsafe_view", "reshape", "reshape_as", "flatten",
          "unflatten", "ravel", "squeeze", "unsqueeze"}))
    return likeParent(value);
  if (is({"t", "transpose", "swapaxes", "swapdims", "numpy_T", "mT"})) {
    arguments[0] = value;
    return builder.call(getOp().getOperatorName(), arguments);
  }
  if (is({"slice", "select"})) {
    arguments.insert(arguments.begin() + 1, value);
    return builder.call((name + "_scatter").str(), arguments);
  }
  if (!is({"permute", "movedim", "moveaxis", "narrow", "diagonal", "split",
           "split_with_sizes", "chunk", "unbind", "tensor_split"}))
    return nullptr;

  // The same view of the parent's positions says where each element goes.
  SmallVector<Value> ofPositions(operands);
  ofPositions[0] =
      likeParent(builder.call("arange", {builder.call("numel", {parent})}));
  Value positions = read(builder, ofPositions);
  for (Value result : positions.getDefiningOp()->getResults())
    result.setType(builder.getType<ValueTensorType>());
  Value flat = builder.call("flatten.using_ints", {parent});
  return likeParent(
      builder.call("index_put", {flat, Arguments{positions}, value}));
}

} // namespace mlir::linstock::torch
