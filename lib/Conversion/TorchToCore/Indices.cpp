#include "Conversion/TorchToCore/Indices.h"

namespace mlir::linstock::torch {

/// Whether `index` only rearranges 0, 1, 2, ..., and stops short of `size`.
static bool countsWithin(const Tensor &index, const SymInt &size) {
  Value source = index.value;
  while (isa_and_present<core::BroadcastOp, core::ReshapeOp, core::SliceOp>(
      source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  auto counter = source.getDefiningOp<core::IotaOp>();
  if (!counter)
    return false;
  if (counter.getType().hasStaticShape())
    return size.isAtLeast(counter.getType().getDimSize(0));
  return counter.getSizes()[0] == index.emitter->getIndex(size);
}

Tensor checkIndex(const Tensor &index, const SymInt &size, StringRef error,
                  bool wraps) {
  if (isMask(index))
    refuse("a mask selects a number of elements that depends on data",
           "use torch.where or masked_fill, which keep the shape");
  if (isFloating(index.dtype))
    refuse("an index must be an integer");
  if (countsWithin(index, size))
    return index;
  Emitter &emitter = *index.emitter;
  StringRef message = "index out of range";
  emitter.require(
      emitter.combine<arith::OrIOp>(emitter.isAtLeast(size, 1),
                                    emitter.isEqual(index.numel(), 0)),
      error, message);
  Tensor position = convert(index, DType::Int64),
         limit = fromSize(emitter, size);
  if (wraps)
    position = where(position < 0, position + limit, position);
  Tensor isInside = (position >= 0) & (position < limit);
  check(isInside, error, message);
  return where(isInside, position, 0);
}

SmallVector<Tensor> indexElements(const Tensor &x, int64_t dim,
                                  const Tensor &index) {
  if (index.rank() != x.rank())
    refuse("the index must have the tensor's rank");
  Emitter &emitter = *x.emitter;
  SmallVector<Tensor> indices;
  for (int64_t other : x.allDims()) {
    if (other == dim) {
      indices.push_back(checkIndex(index, x.shape[dim], core::runtimeError));
      continue;
    }
    emitter.require(emitter.isAtLeast(x.shape[other], index.shape[other]),
                    core::valueError,
                    "the index must be no larger than the tensor");
    indices.push_back(iota(emitter, index.shape, other));
  }
  return indices;
}

Subscript::Subscript(const Tensor &x, ArrayRef<Operand> entries) {
  for (auto [position, entry] : llvm::enumerate(entries)) {
    if (!entry.isGiven())
      continue;
    order.push_back(static_cast<int64_t>(position));
    indices.push_back(checkIndex(entry.tensor(), x.size(order.back()),
                                 core::indexError, /*wraps=*/true));
  }
  if (!order.empty() && order.back() - order.front() + 1 == std::ssize(order)) {
    dim = order.front();
    order.clear();
  }
  for (int64_t other : x.allDims())
    if (!llvm::is_contained(order, other))
      order.push_back(other);
}

} // namespace mlir::linstock::torch
