#include "Dialect/Torch/Carried.h"

#include "Dialect/Torch/TorchOps.h"

namespace mlir::linstock::torch {

static std::array<MutableOperandRange, 2> getInputs(Operation *op) {
  auto end = [&](unsigned region) {
    return &op->getRegion(region).front().back();
  };
  if (auto loop = dyn_cast<LoopOp>(op))
    return {loop.getInitsMutable(),
            cast<LoopConditionOp>(end(0)).getValuesMutable()};
  return {MutableOperandRange(end(0)), MutableOperandRange(end(1))};
}

Carried::Carried(Operation *op, unsigned position)
    : result(op->getResult(position)),
      inputs{&getInputs(op)[0][position], &getInputs(op)[1][position]} {
  if (isa<LoopOp>(op))
    argument = op->getRegion(0).getArgument(position + 1);
}

std::vector<Carried> Carried::all(Operation *op) {
  std::vector<Carried> results;
  for (unsigned position : llvm::seq(op->getNumResults()))
    results.emplace_back(op, position);
  return results;
}

/// An op with the operands and regions of `op`, and other results.
static Operation *rebuild(Operation *op, TypeRange types,
                          RewriterBase &rewriter) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), types);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  rewriter.setInsertionPoint(op);
  return rewriter.create(state);
}

Carried Carried::add(Operation *&op, Type type, ValueRange inputs,
                     RewriterBase &rewriter) {
  for (auto [operands, input] : llvm::zip_equal(getInputs(op), inputs))
    MutableOperandRange(operands).append(input);
  if (isa<LoopOp>(op))
    op->getRegion(0).addArgument(type, op->getLoc());
  SmallVector<Type> types(op->getResultTypes());
  types.push_back(type);
  Operation *old = std::exchange(op, rebuild(op, types, rewriter));
  rewriter.replaceOp(old, op->getResults().drop_back());
  return {op, op->getNumResults() - 1};
}

void Carried::erase(Operation *&op, unsigned position, RewriterBase &rewriter) {
  for (MutableOperandRange operands : getInputs(op))
    operands.erase(position);
  if (isa<LoopOp>(op))
    op->getRegion(0).eraseArgument(position + 1);
  SmallVector<Type> types(op->getResultTypes());
  types.erase(types.begin() + position);
  Operation *old = std::exchange(op, rebuild(op, types, rewriter));
  for (OpResult result : op->getResults()) {
    unsigned number = result.getResultNumber();
    rewriter.replaceAllUsesWith(old->getResult(number + (number >= position)),
                                result);
  }
  rewriter.eraseOp(old);
}

} // namespace mlir::linstock::torch
