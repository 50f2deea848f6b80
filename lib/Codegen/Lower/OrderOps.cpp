#include "Codegen/Lower/OrderOps.h"

#include "Dialect/Tile/TileOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

/// The pointer that an address was computed from.
static Value baseOf(Value address) {
  while (true) {
    if (auto offset = address.getDefiningOp<LLVM::GEPOp>())
      address = offset.getBase();
    else if (auto guarded = address.getDefiningOp<LLVM::SelectOp>())
      address = guarded.getTrueValue();
    else
      return address;
  }
}

static bool isLoad(Operation *op) {
  return isa<LLVM::LoadOp, LLVM::MaskedLoadOp, LLVM::masked_gather>(op);
}

static bool mayChange(Operation *op, Operation *load, func::FuncOp function) {
  if (!isa<LLVM::StoreOp, LLVM::MaskedStoreOp, LLVM::masked_scatter>(op))
    return !isa<tile::PrefetchOp>(op) && !isMemoryEffectFree(op);
  auto read = dyn_cast<BlockArgument>(baseOf(load->getOperand(0)));
  return !read || !read.getOwner()->isEntryBlock() ||
         read.getOwner()->getParentOp() != function ||
         read == baseOf(op->getOperand(1)) ||
         !function.getArgAttr(read.getArgNumber(),
                              LLVM::LLVMDialect::getNoAliasAttrName());
}

static void orderBlock(Block &block, func::FuncOp function) {
  DenseSet<Operation *> waiting;
  SmallVector<Operation *> originalOrder, loads;
  auto place = [&](Operation *op, Operation *before, auto &self) -> void {
    if (!op || !waiting.erase(op))
      return;
    for (Value operand : op->getOperands())
      self(operand.getDefiningOp(), before, self);
    op->moveBefore(before);
  };

  // Steps of an accumulation keep their order, which interleaves the chains.
  DenseSet<Value> accumulated;
  for (Value argument : block.getArguments())
    if (isa<VectorType>(argument.getType()))
      accumulated.insert(argument);

  for (Operation &op : llvm::make_early_inc_range(block)) {
    bool accumulates = llvm::any_of(
        op.getOperands(), [&](Value v) { return accumulated.contains(v); });
    if (accumulates)
      accumulated.insert_range(op.getResults());
    // So do those of a product that is too short to need a loop.
    accumulates |= isa<tile::DotOp>(op);
    if (!accumulates && !op.getNumRegions() && op.getNumResults() &&
        (isLoad(&op) || isMemoryEffectFree(&op))) {
      waiting.insert(&op);
      originalOrder.push_back(&op);
      if (isLoad(&op))
        loads.push_back(&op);
      continue;
    }
    op.walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        place(operand.getDefiningOp(), &op, place);
    });
    llvm::erase_if(loads, [&](Operation *load) {
      if (waiting.contains(load) && mayChange(&op, load, function))
        place(load, &op, place);
      return !waiting.contains(load);
    });
  }
  for (Operation *op : llvm::reverse(originalOrder))
    if (op->use_empty())
      op->erase();
}

void orderForRegisters(func::FuncOp function) {
  function.walk([&](Block *block) {
    if (block->getParent()->hasOneBlock())
      orderBlock(*block, function);
  });
}

} // namespace mlir::linstock::codegen
