#include "Conversion/Triton/Emitter.h"

#include "Conversion/Triton/Elementwise.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::linstock::tt {

Values Emitter::apply(Region &body, ValueRange arguments) {
  for (auto [argument, value] : llvm::zip(body.getArguments(), arguments))
    scalars[argument] = value;
  emit(body.front());
  Values results;
  for (Value value : body.front().getTerminator()->getOperands())
    results.push_back(scalars.at(value));
  return results;
}

void Emitter::emit(Operation *op) {
  auto lanes = [&](bool isOnTiles) {
    return isOnTiles ? lanesFor(shapeOf(op->getResult(0))) : Lanes();
  };
  TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::WhileOp, AssertOp, DotOp, GatherOp, HistogramOp,
            PrintOp, ReduceOp, ScanOp, StoreOp>([&](auto op) { emit(op); })
      .Case<scf::IfOp, scf::IndexSwitchOp>([&](auto) { emitBranches(op); })
      .Case<AtomicLoadOp, AtomicStoreOp, AtomicUpdateOp>(
          [&](auto op) { emitAtomic(op, op.getPointers(), op.getMask()); })
      .Case([&](AtomicSwapOp op) { emitAtomic(op, op.getPointers(), nullptr); })
      // One thread runs a whole program, in order.
      .Case<BarrierOp, LLVM::AssumeOp>([](auto) {})
      .Case([&](ProgramIdOp op) {
        scalars[op] = grid.position[op.getAxis()[0] - 'x'];
      })
      .Case([&](NumProgramsOp op) {
        scalars[op] = grid.size[op.getAxis()[0] - 'x'];
      })
      .Case([&](UnsplatOp op) {
        Position first(shapeOf(op.getSource()).size());
        Value value = Tile(*this).get(op.getSource(), first);
        scalars[op] = value;
      })
      .Case([&](MapOp map) {
        define(op->getResults(), lanes(runsOnTiles(map.getBody())),
               [&](Tile &tile, auto &at) {
                 return apply(map.getBody(), tile.getAll(map.getSources(), at));
               });
      })
      .Default([&](Operation *) {
        if (auto load = dyn_cast<LoadOp>(op); load && load.getIsVolatile())
          LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire);
        define(op->getResults(), lanes(!callsLibm(op)),
               [&](Tile &tile, const Position &at) {
                 return Values{tile.compute(op->getResult(0), at)};
               });
      });
}

void Emitter::emit(Block &block) {
  // Whatever a terminator read is no longer needed once its parent is done.
  for (Operation &op : block.without_terminator()) {
    if (plan.isLazy(&op))
      continue;
    b.setLoc(op.getLoc());
    emit(&op);
    std::erase_if(live, [&](const auto &entry) {
      return op.isAncestor(entry.second.second);
    });
  }
}

Emitter::Emitter(KernelBuilder &builder, FuncOp kernel, const Target &target,
                 Value scratch, Grid grid, ValueRange arguments)
    : Scope(builder, scratch), target(target), plan(kernel),
      grid(std::move(grid)) {
  apply(kernel.getBody(), arguments);
}

} // namespace mlir::linstock::tt
