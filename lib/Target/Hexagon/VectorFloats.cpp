#include "Target/Hexagon/VectorFloats.h"

#include "Target/Hexagon/LaneLoops.h"
#include "Target/Hexagon/VectorMap.h"

#include "llvm/IR/InstIterator.h"

namespace linstock::hvx {

static bool isFloatArithmetic(const Instruction &op) {
  return op.getType()->isVectorTy() &&
         (isa<FPExtInst, FPTruncInst, FPToSIInst, SIToFPInst>(op) ||
          (op.isBinaryOp() && op.getType()->isFPOrFPVectorTy()));
}

static Value *buildCheckedLane(IRBuilderBase &builder, Instruction &op,
                               ArrayRef<Value *> inputs) {
  Function *function = builder.GetInsertBlock()->getParent();
  for (Value *input : inputs) {
    if (!input->getType()->isFloatingPointTy())
      continue;
    auto *breach = BasicBlock::Create(op.getContext(), "", function);
    auto *next = BasicBlock::Create(op.getContext(), "", function);
    builder.CreateCondBr(builder.createIsFPClass(input, fcFinite), next,
                         breach);
    builder.SetInsertPoint(breach);
    builder.CreateCall(op.getModule()->getOrInsertFunction(
        "linstock_not_finite", builder.getVoidTy()));
    builder.CreateUnreachable();
    builder.SetInsertPoint(next);
  }
  Value *result = buildLane(builder, op, inputs);
  if (!op.isBinaryOp())
    return result;
  Value *odd = builder.CreateOr(
      builder.CreateBitCast(result, builder.getInt32Ty()),
      builder.CreateZExt(builder.createIsFPClass(result, fcNormal),
                         builder.getInt32Ty()));
  return builder.CreateBitCast(odd, result->getType());
}

/// A function that does `op` on scalars. It takes and returns integer vectors.
static Function *getScalarForm(Instruction &op, Floats floats) {
  Function *loop = getLaneLoop(
      op, "scalar", floats == Floats::Checked ? buildCheckedLane : buildLane);
  std::string name = (loop->getName() + ".vector").str();
  if (Function *known = op.getModule()->getFunction(name))
    return known;

  auto integers = [](Value *value) -> Type * {
    return VectorType::getInteger(cast<VectorType>(value->getType()));
  };
  Function *function = Function::Create(
      FunctionType::get(integers(&op), map_to_vector(op.operands(), integers),
                        false),
      Function::InternalLinkage, name, op.getModule());
  function->setDoesNotThrow();
  RegisterBuilder builder(*function);
  builder.SetInsertPoint(BasicBlock::Create(op.getContext(), "", function));
  SmallVector<Value *> arguments{builder.getInt32(lanesOf(&op)),
                                 builder.stackSlot(0)};
  for (Argument &input : function->args()) {
    arguments.push_back(builder.stackSlot(input.getArgNo() + 1));
    builder.CreateAlignedStore(&input, arguments.back(), Align(kRegisterBytes));
  }
  builder.CreateCall(loop, arguments);
  builder.CreateRet(builder.CreateAlignedLoad(integers(&op), arguments[1],
                                              Align(kRegisterBytes)));
  return function;
}

static Value *lower(Instruction &op, Floats floats) {
  RegisterBuilder builder(*op.getFunction());
  builder.SetInsertPoint(&op);
  if (floats == Floats::Vector) {
    // LLVM would spend twenty instructions on either.
    if (!isa<SIToFPInst, FPToSIInst>(op))
      return nullptr;
    return builder.view(
        builder.instruction(isa<SIToFPInst>(op) ? "vconv.sf.w" : "vconv.w.sf",
                            builder.raw(op.getOperand(0))),
        elementOf(&op));
  }
  Function *scalar = getScalarForm(op, floats);
  SmallVector<Value *> inputs;
  for (auto [input, argument] : zip_equal(op.operands(), scalar->args()))
    inputs.push_back(builder.CreateBitCast(input, argument.getType()));
  return builder.CreateBitCast(builder.CreateCall(scalar, inputs),
                               op.getType());
}

void lowerFloats(Module &module, Floats floats) {
  SmallVector<Instruction *> found;
  for (Function &function : module)
    for (Instruction &op : instructions(function))
      if (isFloatArithmetic(op))
        found.push_back(&op);
  for (Instruction *op : found) {
    if (Value *lowered = lower(*op, floats)) {
      op->replaceAllUsesWith(lowered);
      op->eraseFromParent();
    }
  }
}

} // namespace linstock::hvx
