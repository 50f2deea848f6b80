#include "Conversion/Triton/Prefetch.h"

#include "Conversion/Triton/Elementwise.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::linstock::tt {

Value Prefetcher::foreseeScalar(Value value, bool isNext) {
  KernelBuilder &b = scope.b;
  Value now = scope.scalars.lookup(value);
  if (now && (!isNext || (loop && loop.isDefinedOutsideOfLoop(value))))
    return now;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (!loop || argument.getOwner() != loop.getBody())
      return now;
    changing.insert(value);
    if (value == loop.getInductionVar())
      return b.add(now, scope.scalars.at(loop.getStep()));
    Value next = loop.getTiedLoopYieldedValue(argument)->get();
    return foresee(next, /*isNext=*/false) ? known[false][next] : nullptr;
  }
  Operation *op = value.getDefiningOp();
  if (auto id = dyn_cast<ProgramIdOp>(op);
      id && now && !loop && id.getAxis() == "x") {
    changing.insert(value);
    return b.add(now, b.integer(now, 1));
  }
  if (isa<ProgramIdOp, NumProgramsOp>(op))
    return now;
  if (!isElementwise(op))
    return nullptr;
  Values operands;
  for (Value operand : op->getOperands()) {
    if (!foresee(operand, isNext))
      return nullptr;
    operands.push_back(known[isNext][operand]);
  }
  return emitElementwise(b, op, operands);
}

bool Prefetcher::foresee(Value value, bool isNext) {
  Operation *op = value.getDefiningOp();
  if (!isBlock(value)) {
    if (!known[isNext].contains(value)) {
      Value made = foreseeScalar(value, isNext);
      known[isNext][value] = made;
    }
    if (!known[isNext][value])
      return false;
  } else if (!blocks.contains(value)) {
    if (!plan.isLazy(op) || isa<LoadOp>(op) ||
        !llvm::all_of(op->getOperands(),
                      [&](Value operand) { return foresee(operand, isNext); }))
      return false;
    blocks.insert(value);
  }
  if (op && llvm::any_of(op->getOperands(),
                         [&](Value x) { return changing.contains(x); }))
    changing.insert(value);
  return true;
}

Prefetcher::Prefetcher(Scope &scope, const Plan &plan, const Target &target,
                       Operation *nest)
    : scope(scope), plan(plan), lineBytes(target.cacheLineBytes) {
  if (!nest || !plan.isBusiest(nest))
    return;
  loop = nest->getParentOfType<scf::ForOp>();
  int64_t room = target.cacheBytes / 4;
  for (Operation &op : *nest->getBlock()) {
    if (!isa<LoadOp, StoreOp>(op))
      continue;
    Value pointers = op.getOperand(0);
    int64_t bytes = computeProduct(shapeOf(pointers)) * pointeeBytes(pointers);
    if (bytes >= lineBytes && bytes <= room &&
        !llvm::is_contained(accesses, pointers) &&
        foresee(pointers, /*isNext=*/true) && changing.contains(pointers)) {
      accesses.push_back(pointers);
      room -= bytes;
    }
  }
}

void Prefetcher::emit(const SymInt &turn, int64_t turns) {
  // A piece is part of a row, which is taken to be contiguous.
  constexpr int64_t kLinesPerPiece = 4, kMostPieces = 4;
  std::swap(scope.scalars, known[true]);
  for (Value pointers : accesses) {
    SmallVector<int64_t> shape(shapeOf(pointers));
    size_t along = findContiguousDim(
        scope, shape, shape.size() - 1,
        [&](Tile &tile, const Position &at) { tile.addressOf(pointers, at); });
    std::swap(shape[along], shape.back());
    int64_t count = computeProduct(shape), bytes = pointeeBytes(pointers);
    int64_t line = lineBytes / bytes;
    int64_t length = std::min(
        shape.back(), std::clamp<int64_t>(llvm::PowerOf2Ceil(count / turns),
                                          line, kLinesPerPiece * line));
    int64_t pieces = count / length;
    int64_t share = llvm::divideCeilSigned(pieces, turns);
    for (int64_t i : llvm::seq(share <= kMostPieces ? share : 0)) {
      SymInt piece = (turn * pieces).floorDiv(turns) + i;
      Position at = delinearize(piece * length, shape);
      std::swap(at[along], at.back());
      Value first = scope.b.toPointer(Tile(scope).get(pointers, at));
      for (int64_t byte = 0; byte < length * bytes; byte += lineBytes)
        tile::PrefetchOp::create(scope.b, first, scope.b.index(byte));
    }
  }
  std::swap(scope.scalars, known[true]);
}

} // namespace mlir::linstock::tt
