#include "Conversion/TorchToCore/Emitter.h"

#include "Dialect/Core/CoreOps.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

namespace mlir::linstock::torch {

void refuse(const Twine &why, const Twine &advice) {
  throw Refusal(why.str(), advice.str());
}

Emitter::Emitter(Location loc)
    : prologue(loc, loc.getContext()), body(loc, loc.getContext()) {
  prologue.setInsertionPointToEnd(&blocks.emplaceBlock());
  body.setInsertionPointToEnd(&blocks.emplaceBlock());
}

void Emitter::setLoc(Location loc) {
  prologue.setLoc(loc);
  body.setLoc(loc);
}

Value Emitter::addArgument(Type type) {
  return blocks.front().addArgument(type, getLoc());
}

void Emitter::finish(Region &region) {
  Block::OpListType &ops = blocks.front().getOperations();
  ops.splice(ops.end(), blocks.back().getOperations());
  blocks.back().erase();
  region.takeBody(blocks);
}

RankedTensorType Emitter::getType(DType dtype, ArrayRef<SymInt> shape) const {
  auto sizes = llvm::map_to_vector(shape, [](const SymInt &size) {
    std::optional<int64_t> known = size.constant();
    if (known && *known < 0)
      refuse("a size would be " + Twine(*known));
    return known.value_or(ShapedType::kDynamic);
  });
  return RankedTensorType::get(sizes, getSignlessType(getContext(), dtype));
}

Value Emitter::getIndex(const SymInt &size) {
  Value &index = indices[size];
  if (index)
    return index;
  if (std::optional<int64_t> known = size.constant())
    return index = arith::ConstantIndexOp::create(prologue, *known);
  return index = size.materialize(prologue, getLoc(), [&](const SymInt &leaf) {
    return getIndex(leaf);
  });
}

SmallVector<Value> Emitter::getIndices(ArrayRef<SymInt> sizes) {
  return llvm::map_to_vector(
      sizes, [&](const SymInt &size) { return getIndex(size); });
}

SmallVector<Value> Emitter::getDynamicSizes(ArrayRef<SymInt> shape) {
  SmallVector<Value> sizes;
  for (const SymInt &size : shape)
    if (!size.constant())
      sizes.push_back(getIndex(size));
  return sizes;
}

SymInt Emitter::measure(Value tensor, int64_t dim) {
  SymInt symbol = SymInt::symbol(0);
  indices[symbol] = tensor::DimOp::create(prologue, tensor, getIndex(dim));
  return symbol;
}

SymInt Emitter::narrow(const SymInt &size, std::optional<int64_t> min,
                       std::optional<int64_t> max) {
  SymInt symbol = SymInt::symbol(min, max);
  indices[symbol] = getIndex(size);
  return symbol;
}

Value Emitter::getFlag(bool value) {
  return arith::ConstantOp::create(prologue, prologue.getBoolAttr(value));
}

Value Emitter::isEqual(const SymInt &a, const SymInt &b) {
  if (a == b || (a - b).isAtLeast(1) || (b - a).isAtLeast(1))
    return getFlag(a == b);
  Value lhs = getIndex(a), rhs = getIndex(b);
  return arith::CmpIOp::create(prologue, arith::CmpIPredicate::eq, lhs, rhs);
}

Value Emitter::isAtLeast(const SymInt &a, const SymInt &b) {
  if (bool holds = a.isAtLeast(b); holds || b.isAtLeast(a + 1))
    return getFlag(holds);
  Value lhs = getIndex(a), rhs = getIndex(b);
  return arith::CmpIOp::create(prologue, arith::CmpIPredicate::sge, lhs, rhs);
}

void Emitter::require(Value condition, StringRef error, const Twine &message) {
  if (matchPattern(condition, m_One()))
    return;
  if (matchPattern(condition, m_Zero()))
    refuse("every call would fail with: " + message,
           "check the sizes and arguments that reach it");
  cf::AssertOp::create(prologue, condition, message.str())
      ->setDiscardableAttr(core::errorAttrName, prologue.getStringAttr(error));
}

} // namespace mlir::linstock::torch
