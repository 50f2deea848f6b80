#include "Conversion/Triton/Emitter.h"
#include "runtime/abi.h"

namespace mlir::linstock::tt {

Buffer Emitter::allocate(Shape shape, Type element, Operation *last) {
  Buffer buffer{element, SmallVector<int64_t, 2>(shape.size())};
  int64_t width = tile::getByteWidth(element), count = 1;
  // Rows are a power of two long, so a column would fall in few cache sets.
  int64_t gap = std::max(target.cacheLineBytes, target.vectorBytes) / width;
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (dim + 2 == shape.size() && shape[dim] > 1 && count >= 4 * gap)
      count += gap;
    buffer.strides[dim] = std::exchange(count, count * shape[dim]);
  }
  int64_t bytes = llvm::alignTo(count * width, LINSTOCK_ALIGNMENT);
  for (const auto &[begin, use] : live)
    if (buffer.begin + bytes > begin)
      buffer.begin = use.first;
  buffer.end = buffer.begin + bytes;
  live[buffer.begin] = {buffer.end, last};
  scratchBytes = std::max(scratchBytes, buffer.end);
  return buffer;
}

Buffer Emitter::allocate(Value like, Operation *last) {
  return allocate(shapeOf(like), heldType(like.getType()), last);
}

Buffer Emitter::place(Value result) {
  if (!buffers.contains(result)) {
    Operation *last = result.getDefiningOp();
    for (const Read &read : plan.readsOf(result))
      if (Operation *reader = last->getBlock()->findAncestorOpInBlock(*read.op);
          last->isBeforeInBlock(reader))
        last = reader;
    buffers[result] = allocate(result, last);
  }
  return buffers[result];
}

Buffer Emitter::bufferOf(Value block, Type element, Operation *reader) {
  if (buffers.contains(block) && buffers[block].element == element)
    return buffers[block];
  Buffer buffer = allocate(shapeOf(block), element, reader);
  fill(buffer, block);
  return buffer;
}

} // namespace mlir::linstock::tt
