#include "Conversion/Triton/Bounds.h"

#include "Conversion/Triton/Plan.h"

namespace mlir::linstock::tt {

static bool hasBounds(Value value, int depth) {
  constexpr int kMaxDepth = 16;
  Operation *op = value.getDefiningOp();
  if (!isBlock(value) ||
      isa_and_nonnull<arith::ConstantOp, MakeRangeOp, SplatOp>(op))
    return true;
  return op && depth < kMaxDepth &&
         (isView(op) || isa<AddPtrOp, arith::AddIOp, arith::SubIOp,
                            arith::MulIOp, arith::ExtSIOp>(op)) &&
         llvm::all_of(
             op->getOperands(),
             [&](Value operand) { return hasBounds(operand, depth + 1); });
}

bool hasBounds(Value value) { return hasBounds(value, /*depth=*/0); }

std::pair<Value, Value> boundsOf(Scope &scope, Value value) {
  KernelBuilder &b = scope.b;
  Type wide = b.getI64Type();
  Operation *op = value.getDefiningOp();
  if (!isBlock(value) || isa<SplatOp, arith::ConstantOp>(op)) {
    Position first(shapeOf(value).size());
    Value only = b.resize(wide, Tile(scope).get(value, first));
    return {only, only};
  }
  if (auto range = dyn_cast<MakeRangeOp>(op))
    return {b.integer(wide, range.getStartAttr().getInt()),
            b.integer(wide, range.getEndAttr().getInt() - 1)};
  auto [low, high] = boundsOf(scope, op->getOperand(0));
  if (op->getNumOperands() == 1)
    return {low, high};
  auto [least, most] = boundsOf(scope, op->getOperand(1));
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

} // namespace mlir::linstock::tt
