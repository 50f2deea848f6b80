#include "Conversion/CoreToLinalg/Reshape.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::linstock {

/// Groups all dimensions but the first `head` and the last `tail` into one.
static SmallVector<ReassociationIndices> groupMiddle(int64_t rank, int64_t head,
                                                     int64_t tail) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim : llvm::seq(rank)) {
    if (dim <= head || dim >= rank - tail)
      groups.emplace_back();
    groups.back().push_back(dim);
  }
  return groups;
}

Value buildReshape(ImplicitLocOpBuilder &b, Value input,
                   ArrayRef<OpFoldResult> from, ArrayRef<OpFoldResult> to) {
  if (isEqualConstantIntOrValueArray(from, to))
    return input;
  auto type = cast<RankedTensorType>(input.getType())
                  .clone(decomposeMixedValues(to).first);
  auto castTo = [&](ArrayRef<int64_t> shape) {
    input = b.createOrFold<tensor::CastOp>(type.clone(shape), input);
  };
  int64_t fromRank = std::ssize(from), toRank = std::ssize(to);
  if (fromRank == 0 || toRank == 0) {
    SmallVector<int64_t> ones(fromRank + toRank, 1);
    ArrayRef<ReassociationIndices> noGroups;
    if (fromRank == 0)
      return tensor::ExpandShapeOp::create(b, type.clone(ones), input,
                                           noGroups);
    castTo(ones);
    return tensor::CollapseShapeOp::create(b, type, input, noGroups);
  }

  // Leave alone the dimensions at either end that don't change.
  int64_t head = 0, tail = 0, most = std::min(fromRank, toRank) - 1;
  while (head < most && isEqualConstantIntOrValue(from[head], to[head]))
    ++head;
  while (head + tail < most &&
         isEqualConstantIntOrValue(from.rbegin()[tail], to.rbegin()[tail]))
    ++tail;

  if (fromRank > head + tail + 1)
    input = tensor::CollapseShapeOp::create(b, input,
                                            groupMiddle(fromRank, head, tail));
  if (toRank == head + tail + 1)
    return input;
  auto groups = groupMiddle(toRank, head, tail);
  castTo(tensor::CollapseShapeOp::inferCollapsedType(type, groups).getShape());
  return tensor::ExpandShapeOp::create(b, type, input, groups, to);
}

} // namespace mlir::linstock
