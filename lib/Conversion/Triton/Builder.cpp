#include "Conversion/Triton/Builder.h"

#include "mlir/IR/Matchers.h"

namespace mlir::linstock::tt {

Type heldType(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<PointerType>(element))
    return IntegerType::get(type.getContext(), 64);
  if (element.isFloat() && element.getIntOrFloatBitWidth() < 32)
    return IntegerType::get(type.getContext(), element.getIntOrFloatBitWidth());
  return element;
}

int64_t pointeeBytes(Value pointers) {
  return tile::getByteWidth(heldType(getPointeeType(pointers.getType())));
}

Value KernelBuilder::integer(Type type, int64_t value) {
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return arith::ConstantOp::create(
      *this, getIntegerAttr(type, APInt(64, value).sextOrTrunc(bits)));
}

Value KernelBuilder::real(Value like, double value) {
  return arith::ConstantOp::create(
      *this, getFloatAttr(getElementTypeOrSelf(like), value));
}

Value KernelBuilder::zero(Type element) {
  return arith::ConstantOp::create(*this, getZeroAttr(element));
}

Value KernelBuilder::splat(Value value, int64_t width) {
  if (isBlock(value))
    return value;
  return tensor::SplatOp::create(*this, value,
                                 RankedTensorType::get(width, value.getType()));
}

Values KernelBuilder::align(ValueRange values) {
  Values aligned(values);
  if (auto *tile = llvm::find_if(aligned, isBlock); tile != aligned.end())
    for (int64_t width = shapeOf(*tile)[0]; Value &value : aligned)
      value = splat(value, width);
  return aligned;
}

Value KernelBuilder::ramp(Value first, Value step, int64_t width) {
  if (matchPattern(step, m_Zero()))
    return first;
  Value lanes = tile::IotaOp::create(
      *this, RankedTensorType::get(width, getIndexType()), 0);
  return add(first, resize(first.getType(), mul(lanes, step)));
}

Value KernelBuilder::compare(arith::CmpIPredicate predicate, Value a, Value b) {
  Values pair = align({a, b});
  return createOrFold<arith::CmpIOp>(predicate, pair[0], pair[1]);
}

Value KernelBuilder::compare(arith::CmpFPredicate predicate, Value a, Value b) {
  Values pair = align({a, b});
  return createOrFold<arith::CmpFOp>(predicate, pair[0], pair[1]);
}

Value KernelBuilder::both(Value a, Value b) {
  return a && b ? make<arith::AndIOp>(a, b) : a ? a : b;
}

Value KernelBuilder::resize(Type element, Value value) {
  Type from = getElementTypeOrSelf(value);
  if (from.isIndex() || element.isIndex())
    return cast<arith::IndexCastOp>(element, value);
  return from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth()
             ? cast<arith::ExtSIOp>(element, value)
             : cast<arith::TruncIOp>(element, value);
}

Value KernelBuilder::toPointer(Value address) {
  return LLVM::IntToPtrOp::create(*this, getType<LLVM::LLVMPointerType>(),
                                  address);
}

Value KernelBuilder::toAddress(Value pointer) {
  return LLVM::PtrToIntOp::create(*this, getI64Type(), pointer);
}

void KernelBuilder::makeTiles(ArrayRef<Value *> values) {
  int64_t width = 1;
  for (Value *value : values)
    if (*value && isBlock(*value))
      width = shapeOf(*value)[0];
  for (Value *value : values)
    if (*value)
      *value = splat(*value, width);
}

Value KernelBuilder::read(Type element, Value buffer, Value offsets, Value mask,
                          Value other) {
  makeTiles({&offsets, &mask, &other});
  Value loaded =
      tile::LoadOp::create(*this, withElement(offsets.getType(), element),
                           buffer, offsets, mask, other);
  if (shapeOf(loaded)[0] > 1)
    return loaded;
  return tensor::ExtractOp::create(*this, loaded, index(0));
}

void KernelBuilder::write(Value value, Value buffer, Value offsets,
                          Value mask) {
  makeTiles({&value, &offsets, &mask});
  tile::StoreOp::create(*this, value, buffer, offsets, mask);
}

Values KernelBuilder::branch(Value condition, function_ref<Values()> yes,
                             function_ref<Values()> no) {
  auto side = [&](function_ref<Values()> body) {
    return [this, body](OpBuilder &nested, Location) {
      InsertionGuard restore(*this);
      restoreInsertionPoint(nested.saveInsertionPoint());
      scf::YieldOp::create(*this, body());
    };
  };
  OpBuilder outer = *this;
  return scf::IfOp::create(outer, getLoc(), condition, side(yes), side(no))
      .getResults();
}

} // namespace mlir::linstock::tt
