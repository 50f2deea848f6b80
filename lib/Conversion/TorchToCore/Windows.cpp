#include "Conversion/TorchToCore/Windows.h"

namespace mlir::linstock::torch {

Windows readWindows(Call &op, const Dims &sizes) {
  size_t count = sizes.size();
  Windows windows{
      sizes, op["stride"].list().empty() ? sizes : op["stride"].integers(count),
      op.has("dilation") ? op["dilation"].integers(count) : Dims(count, 1)};
  for (int64_t value :
       llvm::concat<int64_t>(windows.sizes, windows.strides, windows.dilations))
    if (value < 1)
      refuse("a kernel's size, stride and dilation must be positive");
  return windows;
}

Shape readPadding(Call &op, size_t count) {
  Dims padding = op["padding"].integers(count);
  if (*llvm::min_element(padding) < 0)
    refuse("padding must not be negative");
  return {padding.begin(), padding.end()};
}

SmallVector<Tensor> windowPositions(Emitter &emitter, const Windows &windows,
                                    const Shape &counts) {
  Shape shape(windows.sizes.begin(), windows.sizes.end());
  shape.append(counts);
  SmallVector<Tensor> positions;
  int64_t rank = std::ssize(counts);
  for (int64_t dim : llvm::seq(rank))
    positions.push_back(iota(emitter, shape, dim) *
                            fromSize(emitter, windows.dilations[dim]) +
                        iota(emitter, shape, rank + dim) *
                            fromSize(emitter, windows.strides[dim]));
  return positions;
}

Tensor overlapWindows(const Tensor &parts, const Windows &windows,
                      const Shape &padding, const Shape &sizes) {
  Emitter &emitter = *parts.emitter;
  Shape counts = lastSizes(parts, sizes.size());
  Shape shape(ArrayRef(parts.shape).drop_back(2 * sizes.size()));
  int64_t first = std::ssize(shape);
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    emitter.require(emitter.isAtLeast(size, 1), core::valueError,
                    "the padding must leave an output");
    SymInt reach = (counts[dim] - 1) * windows.strides[dim] + windows.span(dim);
    shape.push_back(SymInt::max(reach, padding[dim] + size));
  }
  Tensor sums =
      scatter(broadcast(constant(emitter, parts.dtype, 0.0), shape), first,
              windowPositions(emitter, windows, counts), parts, Combiner::Sum);
  for (int64_t dim : llvm::seq(std::ssize(sizes)))
    sums = slice(sums, first + dim, padding[dim], sizes[dim]);
  return sums;
}

} // namespace mlir::linstock::torch
