// A block is loaded whole before any of it is stored. Computing a store's loads
// a tile at a time, in its own loops, is right only if it can't overwrite them,
// and that is tested as the kernel runs.

#include "Conversion/Triton/Bounds.h"
#include "Conversion/Triton/Emitter.h"

namespace mlir::linstock::tt {

void Emitter::emit(StoreOp op) {
  Shape shape = shapeOf(op.getPointers());
  auto storeAll = [&] {
    forEachTile(
        shape, lanesFor(shape),
        [&](Tile &tile, const Position &at) { tile.store(op, at); }, op);
    return Values();
  };
  ArrayRef<LoadOp> loads = plan.loadsOf(op);
  if (loads.empty())
    return (void)storeAll();

  auto bytesOf = [&](Value pointers) {
    auto [first, last] = boundsOf(*this, pointers);
    return std::pair(first,
                     b.add(last, b.integer(last, pointeeBytes(pointers))));
  };
  auto [begin, end] = bytesOf(op.getPointers());
  Value isApart;
  for (LoadOp load : loads) {
    auto [from, to] = bytesOf(load.getPointers());
    Value isBefore = b.compare(arith::CmpIPredicate::sle, to, begin);
    Value isAfter = b.compare(arith::CmpIPredicate::sge, from, end);
    isApart = b.both(isApart, b.make<arith::OrIOp>(isBefore, isAfter));
  }
  b.branch(isApart, storeAll, [&] {
    for (LoadOp load : llvm::reverse(loads)) {
      Buffer buffer = allocate(load, op);
      fill(buffer, load);
      buffers[load] = buffer;
    }
    storeAll();
    for (LoadOp load : loads)
      buffers.erase(load);
    return Values();
  });
}

} // namespace mlir::linstock::tt
