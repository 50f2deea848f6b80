// The instructions that reach memory, or move lanes by way of it.

#include "Target/Hexagon/Splitter.h"

namespace linstock::hvx {

bool Splitter::visitGetElementPtrInst(GetElementPtrInst &address) {
  if (address.getNumIndices() != 1 || storedBits(address.getOperand(1)) != 32)
    return false;
  unsigned size =
      address.getDataLayout().getTypeAllocSize(address.getSourceElementType());
  return onRegisters(address, builder.getInt32Ty(), [&](auto x) {
    auto lanes = [&](Value *value) {
      return value->getType()->isVectorTy()
                 ? value
                 : builder.splat(builder.CreateBitOrPointerCast(
                       value, builder.getInt32Ty()));
    };
    return builder.CreateAdd(
        lanes(x[0]),
        builder.CreateMul(lanes(x[1]), lanes(builder.getInt32(size))));
  });
}

/// A mask of the bytes of `data` that `mask`, which may be null, leaves in.
Registers Splitter::enabledBytes(Value *data, Value *mask) {
  unsigned bits = storedBits(data), bytes = lanesOf(data) * bits / 8;
  Registers enabled =
      mask ? vectors.get(mask, bits)
           : Registers(RegisterBuilder::countRegisters(lanesOf(data), bits),
                       builder.prefix(kRegisterBytes));
  if (unsigned rest = bytes % kRegisterBytes)
    enabled.back() = builder.CreateAnd(enabled.back(), builder.prefix(rest));
  return enabled;
}

bool Splitter::load(Instruction &op, Align alignment, Value *mask) {
  if (isMask(&op))
    return false;
  Registers results = enabledBytes(&op, mask);
  Registers others = mask ? vectors.get(op.getOperand(2)) : Registers();
  for (auto [i, part] : enumerate(results)) {
    Value *pointer = builder.CreatePtrAdd(op.getOperand(0),
                                          builder.getInt32(i * kRegisterBytes));
    Value *data =
        builder.load(pointer, commonAlignment(alignment, kRegisterBytes), part);
    part = mask && others[i] != builder.zero()
               ? builder.choose(part, data, others[i])
               : data;
  }
  vectors.set(&op, results);
  return true;
}

bool Splitter::store(Instruction &op, Align alignment, Value *mask) {
  Value *data = op.getOperand(0);
  if (isMask(data))
    return false;
  Registers enabled = enabledBytes(data, mask);
  for (auto [i, part] : enumerate(vectors.get(data)))
    builder.store(part,
                  builder.CreatePtrAdd(op.getOperand(1),
                                       builder.getInt32(i * kRegisterBytes)),
                  commonAlignment(alignment, kRegisterBytes), enabled[i]);
  return true;
}

//===----------------------------------------------------------------------===//
// Moving lanes
//===----------------------------------------------------------------------===//

bool Splitter::visitExtractElementInst(ExtractElementInst &extract) {
  Value *source = extract.getVectorOperand();
  Value *lane = vectors.getUniform(source);
  return replace(extract, lane ? lane
                               : loadLane(builder, extract.getType(),
                                          vectors.spill(source, 0),
                                          extract.getIndexOperand()));
}

bool Splitter::visitInsertElementInst(InsertElementInst &insert) {
  // Lanes that have no value may as well have this one.
  if (isa<UndefValue>(insert.getOperand(0))) {
    vectors.setUniform(&insert, insert.getOperand(1));
    return true;
  }
  Value *memory = vectors.spill(insert.getOperand(0), 0);
  storeLane(builder, insert.getOperand(1), memory, insert.getOperand(2));
  vectors.reload(&insert, memory);
  return true;
}

bool Splitter::visitShuffleVectorInst(ShuffleVectorInst &shuffle) {
  Value *first = shuffle.getOperand(0);
  ArrayRef<int> picks = shuffle.getShuffleMask();
  int length = static_cast<int>(lanesOf(first));
  if (Value *scalar = vectors.getUniform(first);
      scalar && *max_element(picks) < length) {
    vectors.setUniform(&shuffle, scalar);
    return true;
  }
  if (shuffle.isIdentityWithExtract() && picks[0] < length && picks[0] >= 0)
    return passOn(shuffle);
  Value *sources[] = {vectors.spill(first, 1),
                      vectors.spill(shuffle.getOperand(1), 2)};
  for (auto [lane, pick] : enumerate(picks)) {
    int from = std::max(pick, 0);
    storeLane(builder,
              loadLane(builder, elementOf(first), sources[from / length],
                       builder.getInt32(from % length)),
              builder.stackSlot(0), builder.getInt32(lane));
  }
  vectors.reload(&shuffle, builder.stackSlot(0));
  return true;
}

} // namespace linstock::hvx
