// A block is loaded whole before any of it is stored. Computing a store's loads
// a tile at a time, in its own loops, is right only if it can't overwrite them,
// and that is tested as the kernel runs.

#include "Conversion/Triton/Emitter.h"

namespace mlir::linstock::tt {

/// No element of a block of integers or pointers is outside these two `i64`s.
std::pair<Value, Value> Emitter::boundsOf(Value value) {
  Type wide = b.getI64Type();
  Operation *op = value.getDefiningOp();
  if (!isBlock(value) || isa<SplatOp, arith::ConstantOp>(op)) {
    Position first(shapeOf(value).size());
    Value only = b.resize(wide, Tile(*this).get(value, first));
    return {only, only};
  }
  if (auto range = dyn_cast<MakeRangeOp>(op))
    return {b.integer(wide, range.getStartAttr().getInt()),
            b.integer(wide, range.getEndAttr().getInt() - 1)};
  auto [low, high] = boundsOf(op->getOperand(0));
  if (op->getNumOperands() == 1)
    return {low, high};
  auto [least, most] = boundsOf(op->getOperand(1));
  if (isa<arith::SubIOp>(op))
    return {b.make<arith::SubIOp>(low, most),
            b.make<arith::SubIOp>(high, least)};
  if (!isa<arith::MulIOp>(op)) {
    Value scale = b.integer(wide, isa<AddPtrOp>(op) ? pointeeBytes(value) : 1);
    return {b.add(low, b.mul(least, scale)), b.add(high, b.mul(most, scale))};
  }
  Value min = b.mul(low, least), max = min;
  for (Value corner :
       {b.mul(low, most), b.mul(high, least), b.mul(high, most)}) {
    min = b.make<arith::MinSIOp>(min, corner);
    max = b.make<arith::MaxSIOp>(max, corner);
  }
  return {min, max};
}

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
    auto [first, last] = boundsOf(pointers);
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
