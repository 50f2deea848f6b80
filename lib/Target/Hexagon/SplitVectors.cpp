// LLVM's own legaliser can't be trusted with HVX: it miscompiles or crashes on
// predicates of mixed widths, and unrolls what it lacks into code that takes
// minutes to build. So it is given only whole registers.
//
// Each instruction goes the first of these ways that it can:
//  - if all of its inputs are uniform, it is done on scalars;
//  - if HVX has it, it is done on each register;
//  - if it is lanewise, a gather or a scatter, it calls a loop over lanes;
//  - otherwise it moves lanes, and does so through the stack.

#include "Target/Hexagon/SplitVectors.h"

#include "Dialect/Hexagon/HexagonOps.h"
#include "Target/Hexagon/LaneLoops.h"
#include "Target/Hexagon/VectorMap.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/InstVisitor.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace linstock::hvx {
namespace {

/// Each `visit` returns whether it has dealt with the instruction.
class Splitter : public InstVisitor<Splitter, bool> {
public:
  explicit Splitter(Function &function)
      : function(function), builder(function), vectors(builder) {}

  Error run();

  bool visitInstruction(Instruction &) { return false; }
  bool visitPHINode(PHINode &phi);
  bool visitFreezeInst(FreezeInst &freeze) { return passOn(freeze); }
  bool visitBinaryOperator(BinaryOperator &op);
  bool visitICmpInst(ICmpInst &comparison);
  bool visitSelectInst(SelectInst &select);
  bool visitCastInst(CastInst &cast);
  bool visitBitCastInst(BitCastInst &cast);
  bool visitGetElementPtrInst(GetElementPtrInst &address);
  bool visitLoadInst(LoadInst &op) { return load(op, op.getAlign(), nullptr); }
  bool visitStoreInst(StoreInst &op) {
    return store(op, op.getAlign(), nullptr);
  }
  bool visitCallInst(CallInst &call);
  bool visitIntrinsicInst(IntrinsicInst &call);
  bool visitExtractElementInst(ExtractElementInst &extract);
  bool visitInsertElementInst(InsertElementInst &insert);
  bool visitShuffleVectorInst(ShuffleVectorInst &shuffle);

private:
  using Make = function_ref<Value *(ArrayRef<Value *>)>;

  bool onScalars(Instruction &op);
  bool onRegisters(Instruction &op, Type *element, Make make);
  bool onLanes(Instruction &op);
  bool passOn(Instruction &op);
  bool reduce(IntrinsicInst &call);
  bool load(Instruction &op, Align alignment, Value *mask);
  bool store(Instruction &op, Align alignment, Value *mask);
  Registers enabledBytes(Value *data, Value *mask);
  Registers toSingles(Value *vector);
  void setFromSingles(Value *vector, Registers singles);
  unsigned commonBits(Instruction &op);
  static bool replace(Instruction &op, Value *scalar) {
    op.replaceAllUsesWith(scalar);
    return true;
  }

  Function &function;
  RegisterBuilder builder;
  VectorMap vectors;
  SmallVector<std::pair<PHINode *, Registers>> phis;
};

} // namespace

static bool isNativeInteger(Value *value) {
  return elementOf(value)->isIntegerTy() && !isMask(value) &&
         storedBits(value) <= 32;
}

static bool isNativeFloat(Value *value) {
  return elementOf(value)->isFloatTy() || elementOf(value)->isHalfTy();
}

//===----------------------------------------------------------------------===//
// The ways to do an instruction
//===----------------------------------------------------------------------===//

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

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Registers Splitter::toSingles(Value *vector) {
  if (elementOf(vector)->isFloatTy())
    return vectors.get(vector);
  Registers singles;
  for (Value *halves : vectors.get(vector))
    singles.append(builder.toSingles(halves));
  singles.truncate(RegisterBuilder::countRegisters(lanesOf(vector), 32));
  return singles;
}

void Splitter::setFromSingles(Value *vector, Registers singles) {
  if (elementOf(vector)->isFloatTy())
    return vectors.set(vector, singles);
  Registers halves;
  singles.push_back(builder.zero());
  for (size_t i = 0; i + 1 < singles.size(); i += 2)
    halves.push_back(builder.toHalves(singles[i], singles[i + 1]));
  vectors.set(vector, halves);
}

bool Splitter::visitBinaryOperator(BinaryOperator &op) {
  Instruction::BinaryOps code = op.getOpcode();
  if (op.isBitwiseLogicOp())
    return onRegisters(op, builder.getIntNTy(commonBits(op)), [&](auto x) {
      return builder.logic(code, builder.raw(x[0]), builder.raw(x[1]));
    });
  if (isNativeInteger(&op) && !op.isIntDivRem())
    return onRegisters(op, elementOf(&op), [&](auto x) {
      return builder.CreateBinOp(code, x[0], x[1]);
    });
  if (!isNativeFloat(&op) || op.isFPDivRem())
    return false;
  // Arithmetic on halves would lose a bit that they can't spare.
  Registers left = toSingles(op.getOperand(0));
  Registers right = toSingles(op.getOperand(1));
  for (auto [a, b] : zip_equal(left, right))
    a = builder.raw(builder.CreateBinOp(code,
                                        builder.view(a, builder.getFloatTy()),
                                        builder.view(b, builder.getFloatTy())));
  setFromSingles(&op, left);
  return true;
}

bool Splitter::visitICmpInst(ICmpInst &comparison) {
  Value *left = comparison.getOperand(0);
  return isNativeInteger(left) &&
         onRegisters(comparison, elementOf(left), [&](auto x) {
           return builder.maskOf(
               builder.CreateICmp(comparison.getPredicate(), x[0], x[1]));
         });
}

bool Splitter::visitSelectInst(SelectInst &select) {
  return onRegisters(select, builder.getIntNTy(commonBits(select)),
                     [&](auto x) {
                       Value *yes = builder.raw(x[1]), *no = builder.raw(x[2]);
                       return x[0]->getType()->isVectorTy()
                                  ? builder.choose(builder.raw(x[0]), yes, no)
                                  : builder.CreateSelect(x[0], yes, no);
                     });
}

bool Splitter::visitCastInst(CastInst &cast) {
  Value *source = cast.getOperand(0);
  unsigned lanes = lanesOf(source);
  auto integers = [&](unsigned bits, bool isSigned) {
    if (!isMask(source))
      return builder.resize(vectors.get(source), lanes, storedBits(source),
                            bits, isSigned);
    Registers all = vectors.get(source, bits);
    if (!isSigned)
      for (Value *&part : all)
        part = builder.choose(part, builder.splat(builder.getIntN(bits, 1)),
                              builder.zero());
    return all;
  };
  auto convert = [&](Registers all, Instruction::CastOps code, Type *from,
                     Type *to) {
    for (Value *&part : all)
      part = builder.raw(builder.CreateCast(code, builder.view(part, from),
                                            FixedVectorType::get(to, 32)));
    return all;
  };
  Type *word = builder.getInt32Ty(), *single = builder.getFloatTy();
  bool isSigned = isa<SExtInst, SIToFPInst, FPToSIInst>(cast) ||
                  (isa<UIToFPInst>(cast) && cast.hasNonNeg());

  if (isa<SExtInst, ZExtInst, TruncInst, PtrToIntInst, IntToPtrInst>(cast) &&
      !isMask(&cast)) {
    vectors.set(&cast, integers(storedBits(&cast), isSigned));
  } else if (isa<TruncInst>(cast) && isNativeInteger(source)) {
    onRegisters(cast, elementOf(source), [&](auto x) {
      return builder.maskOf(
          builder.CreateIsNotNull(builder.CreateAnd(x[0], 1)));
    });
  } else if (isNativeFloat(source) && isNativeFloat(&cast)) {
    setFromSingles(&cast, toSingles(source));
  } else if (isa<SIToFPInst, UIToFPInst>(cast) && isNativeFloat(&cast) &&
             storedBits(source) <= (isSigned ? 32 : 16)) {
    setFromSingles(&cast, convert(integers(32, isSigned), Instruction::SIToFP,
                                  word, single));
  } else if (isNativeFloat(source) && isNativeInteger(&cast) &&
             storedBits(&cast) <= (isSigned ? 32 : 16)) {
    Registers words =
        convert(toSingles(source), Instruction::FPToSI, single, word);
    vectors.set(&cast,
                builder.resize(words, lanes, 32, storedBits(&cast), true));
  } else {
    return false;
  }
  return true;
}

bool Splitter::visitBitCastInst(BitCastInst &cast) {
  Value *source = cast.getOperand(0);
  bool fromVector = source->getType()->isVectorTy();
  bool toVector = cast.getType()->isVectorTy();
  if (isMask(&cast) || (isMask(source) && !cast.getType()->isIntegerTy()))
    return false;
  if (fromVector && toVector)
    return passOn(cast);
  if (toVector) {
    builder.CreateStore(source, builder.stackSlot(0));
    vectors.reload(&cast, builder.stackSlot(0));
    return true;
  }
  if (!isMask(source))
    return replace(
        cast, builder.CreateLoad(cast.getType(), vectors.spill(source, 0)));

  // This is what LLVM makes of "any" and "all". Each lane gives its own bit.
  SmallVector<uint32_t> places;
  for (unsigned lane : seq(32))
    places.push_back(1U << lane);
  Value *all = Constant::getNullValue(cast.getType());
  for (auto [i, mask] : enumerate(vectors.get(source, 32))) {
    Value *bits = builder.fold(
        builder.CreateAnd(mask,
                          ConstantDataVector::get(cast.getContext(), places)),
        builder.getInt32Ty(), 32,
        [&](Value *a, Value *b) { return builder.CreateOr(a, b); });
    bits = builder.CreateZExtOrTrunc(bits, cast.getType());
    all = builder.CreateOr(all, builder.CreateShl(bits, 32 * i));
  }
  return replace(cast, all);
}

bool Splitter::reduce(IntrinsicInst &call) {
  Intrinsic::ID id = call.getIntrinsicID();
  unsigned code = getArithmeticReductionInstruction(id);
  auto combine = [&](Value *a, Value *b) -> Value * {
    if (Instruction::isBinaryOp(code))
      return builder.CreateBinOp(Instruction::BinaryOps(code), a, b);
    return builder.CreateBinaryIntrinsic(getMinMaxReductionIntrinsicOp(id), a,
                                         b);
  };
  Value *source = call.getArgOperand(call.arg_size() - 1), *total = nullptr;
  Type *element = elementOf(source);
  unsigned lanes = lanesOf(source);
  unsigned perRegister = std::min(lanes, kRegisterBits / storedBits(source));
  if (isPowerOf2_32(perRegister) && lanes % perRegister == 0 &&
      (isNativeInteger(source) ||
       (element->isFloatTy() && Instruction::isBinaryOp(code)))) {
    for (Value *part : vectors.get(source)) {
      part = builder.view(part, element);
      total = total ? combine(total, part) : part;
    }
    total = builder.fold(builder.raw(total), element, perRegister, combine);
  } else {
    Value *memory = vectors.spill(source, 0);
    for (unsigned lane : seq(lanes)) {
      Value *term = loadLane(builder, element, memory, builder.getInt32(lane));
      total = total ? combine(total, term) : term;
    }
  }
  return replace(call, call.arg_size() == 2
                           ? combine(call.getArgOperand(0), total)
                           : total);
}

bool Splitter::visitCallInst(CallInst &call) {
  StringRef name = call.getCalledOperand()->getName();
  return name.consume_front(mlir::linstock::hexagon::kInstructionPrefix) &&
         onRegisters(call, builder.getInt32Ty(), [&](auto x) {
           return builder.instruction(name.rsplit('.').first, x);
         });
}

bool Splitter::visitIntrinsicInst(IntrinsicInst &call) {
  switch (Intrinsic::ID id = call.getIntrinsicID()) {
  case Intrinsic::masked_load:
    return load(call, call.getParamAlign(0).valueOrOne(), call.getOperand(1));
  case Intrinsic::masked_store:
    return store(call, call.getParamAlign(1).valueOrOne(), call.getOperand(2));
  case Intrinsic::masked_gather:
  case Intrinsic::masked_scatter:
    return onLanes(call);
  case Intrinsic::abs:
  case Intrinsic::fshl:
  case Intrinsic::fshr:
  case Intrinsic::smax:
  case Intrinsic::smin:
  case Intrinsic::umax:
  case Intrinsic::umin:
    return isNativeInteger(&call) &&
           onRegisters(call, elementOf(&call), [&](auto x) {
             return builder.CreateIntrinsic(x[0]->getType(), id, x);
           });
  default:
    return Intrinsic::getBaseName(id).starts_with("llvm.vector.reduce.") &&
           reduce(call);
  }
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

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

Error splitVectors(Function &function) { return Splitter(function).run(); }

} // namespace linstock::hvx
