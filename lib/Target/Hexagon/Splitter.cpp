#include "Target/Hexagon/Splitter.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Transforms/Utils/Local.h"

namespace linstock::hvx {

bool Splitter::onScalars(Instruction &op) {
  SmallVector<Value *> scalars;
  for (Value *input : inputsOf(op))
    scalars.push_back(vectors.getUniform(input));
  if (!isLanewise(op) || is_contained(scalars, nullptr))
    return false;
  vectors.setUniform(&op, buildLane(builder, op, scalars));
  return true;
}

/// `make` is given one register of each vector input, as lanes of `element`.
bool Splitter::onRegisters(Instruction &op, Type *element, Make make) {
  unsigned bits = element->getScalarSizeInBits();
  SmallVector<SmallVector<Value *>> inputs(
      RegisterBuilder::countRegisters(lanesOf(&op), bits));
  for (Value *input : inputsOf(op)) {
    bool isVector = input->getType()->isVectorTy();
    Registers registers = isVector ? vectors.get(input, bits) : Registers();
    for (auto [i, list] : enumerate(inputs))
      list.push_back(isVector ? builder.view(registers[i], element) : input);
  }
  Registers results;
  for (ArrayRef<Value *> list : inputs)
    results.push_back(builder.raw(make(list)));
  vectors.set(&op, results, bits);
  return true;
}

bool Splitter::onLanes(Instruction &op) {
  SmallVector<Value *> arguments{nullptr, builder.stackSlot(0)};
  for (Value *input : inputsOf(op)) {
    if (input->getType()->isVectorTy()) {
      arguments[0] = builder.getInt32(lanesOf(input));
      arguments.push_back(vectors.spill(input, arguments.size() - 1));
    } else if (!isa<ConstantInt>(input)) {
      return false;
    }
  }
  builder.CreateCall(getLaneLoop(op), arguments);
  if (!op.getType()->isVoidTy())
    vectors.reload(&op, arguments[1]);
  return true;
}

/// For an instruction that leaves the bytes of its operand as they are.
bool Splitter::passOn(Instruction &op) {
  unsigned bits = isMask(&op) ? commonBits(op) : 0;
  vectors.set(&op, vectors.get(op.getOperand(0), bits), bits);
  return true;
}

/// The width of lanes in which to do `op`, whose masks can take any.
unsigned Splitter::commonBits(Instruction &op) {
  if (!isMask(&op))
    return storedBits(&op);
  for (Value *input : op.operands())
    if (unsigned bits = vectors.getHeldBits(input))
      return bits;
  return 32;
}

bool Splitter::visitPHINode(PHINode &phi) {
  unsigned bits = commonBits(phi);
  Registers parts(RegisterBuilder::countRegisters(lanesOf(&phi), bits));
  for (Value *&part : parts)
    part = builder.CreatePHI(builder.zero()->getType(), phi.getNumOperands());
  vectors.set(&phi, parts, bits);
  phis.emplace_back(&phi, parts);
  return true;
}

Error Splitter::run() {
  removeUnreachableBlocks(function);
  auto isVector = [](Value *value) { return value->getType()->isVectorTy(); };
  auto fits = [&](Value *value) {
    unsigned bits = storedBits(value);
    return !isVector(value) ||
           (lanesOf(value) * bits <= 8 * kRegisterBits &&
            (isMask(value) || elementOf(value)->isPointerTy() ||
             is_contained({8U, 16U, 32U, 64U},
                          elementOf(value)->getScalarSizeInBits())) &&
            !isa<ConstantExpr>(value));
  };
  SmallVector<Instruction *> originals;
  for (BasicBlock *block : ReversePostOrderTraversal(&function))
    for (Instruction &op : *block)
      if (isVector(&op) || any_of(op.operand_values(), isVector))
        originals.push_back(&op);

  for (Instruction *op : originals) {
    builder.SetInsertPoint(op);
    if (fits(op) && all_of(op->operand_values(), fits) &&
        (onScalars(*op) || visit(op) || (isLanewise(*op) && onLanes(*op))))
      continue;
    std::string text;
    raw_string_ostream(text) << *op;
    return createStringError("internal error: cannot build for HVX:" + text);
  }
  for (auto &[phi, parts] : phis) {
    // A block that is listed twice must give the same values both times.
    DenseMap<BasicBlock *, Registers> incoming;
    for (auto [value, block] : zip(phi->incoming_values(), phi->blocks())) {
      builder.SetInsertPoint(block->getTerminator());
      if (!incoming.contains(block))
        incoming[block] = vectors.get(value, vectors.getHeldBits(phi));
      for (auto [part, given] : zip_equal(parts, incoming[block]))
        cast<PHINode>(part)->addIncoming(given, block);
    }
  }
  for (Instruction *op : originals)
    op->dropAllReferences();
  for (Instruction *op : originals)
    op->eraseFromParent();
  return Error::success();
}

} // namespace linstock::hvx
