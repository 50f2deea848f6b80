#include "Codegen/Emit/ExprEmitter.h"

#include "Codegen/Emit/Float8.h"
#include "Dialect/Tile/TileOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::linstock::codegen {

Type ExprEmitter::typeOf(Type element) const {
  if (isFloat8(element))
    element = IntegerType::get(element.getContext(), 8);
  return shape.empty() ? element : RankedTensorType::get(shape, element);
}

Value ExprEmitter::constant(TypedAttr value) {
  if (auto tile = dyn_cast<ShapedType>(typeOf(value.getType())))
    value = DenseElementsAttr::get(tile, value);
  return arith::ConstantOp::create(builder, value);
}

Value ExprEmitter::index(const SymInt &value) {
  SymInt here = at(value);
  if (Value known = indices[here])
    return known;
  auto lookup = [&](const SymInt &leaf) {
    Value &known = indices[leaf];
    if (known)
      return known;
    if (std::optional<int64_t> number = leaf.constant())
      return known = constant(builder.getIndexAttr(*number));
    known = function.lookup(leaf);
    if (Type type = typeOf(builder.getIndexType()); known.getType() != type)
      known = tensor::SplatOp::create(builder, known, type);
    return known;
  };
  Value result = here.materialize(builder, builder.getLoc(), lookup);
  return indices[here] = result;
}

Value ExprEmitter::mask(ArrayRef<SymInt> guards) {
  Value all;
  for (const SymInt &guard : guards) {
    if (at(guard).isAtLeast(0))
      continue;
    Value value = index(guard);
    Value holds = arith::CmpIOp::create(builder, arith::CmpIPredicate::sge,
                                        value, index(0));
    all = all ? arith::AndIOp::create(builder, all, holds) : holds;
  }
  return all;
}

Value ExprEmitter::mask(const Access &access, Indices guards) {
  if (tail && access.buffer != paddedBuffer &&
      (access.isIndirect() || access.offset().dependsOn(*tail)))
    guards.push_back(tail->extent() - 1 - *tail);
  return mask(guards);
}

Value ExprEmitter::unlessPastEnd(Value value, Value otherwise) {
  Value inside = tail ? mask(tail->extent() - 1 - *tail) : Value();
  return inside ? arith::SelectOp::create(builder, inside, value, otherwise)
                : value;
}

Value ExprEmitter::offsets(const Access &access) {
  Value sum = index(access.offset());
  for (auto [computed, stride] :
       llvm::zip(access.computed, access.buffer->strides())) {
    if (!computed)
      continue;
    Value position = emit(computed);
    sum = arith::AddIOp::create(
        builder, sum, arith::MulIOp::create(builder, position, index(stride)));
  }
  return sum;
}

Value ExprEmitter::load(const Node &node, const Expr &other) {
  if (shape.empty()) {
    Value tile = ExprEmitter(function, 1, at).load(node, other);
    return tensor::ExtractOp::create(builder, tile, function.scalar(0));
  }
  Value buffer = function.pointer(node.access.buffer);
  // A load that is wider than its buffer's elements reads several as one word.
  int64_t perWord = tile::getByteWidth(node.type) /
                    tile::getByteWidth(node.access.buffer->elementType);
  Value where = perWord == 1 ? offsets(node.access)
                             : index(node.access.offset().floorDiv(perWord));
  Value inside = mask(node.access, node.guards);
  return tile::LoadOp::create(builder, typeOf(node.type), buffer, where, inside,
                              inside && other ? emit(other) : Value());
}

Value ExprEmitter::apply(const Node &node) {
  if (Expr expansion = expandFloat8(node))
    return emit(expansions.emplace_back(std::move(expansion)));
  if (TypedAttr value = node.constant())
    return constant(value);
  SmallVector<Value, 3> operands;
  for (const Expr &operand : node.operands)
    operands.push_back(emit(operand));

  if (node.is<arith::BitcastOp>() && operands[0].getType() == typeOf(node.type))
    return operands[0];

  // Lanes that are masked off load zeros, and must not trap on them.
  if (node.type.isIntOrIndex() && node.isDivision() &&
      !node.operands.back()->constant()) {
    Value isZero =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, operands[1],
                              constant(builder.getZeroAttr(node.type)));
    operands[1] = arith::SelectOp::create(
        builder, isZero, constant(builder.getOneAttr(node.type)), operands[1]);
  }
  OperationState state(builder.getLoc(), *node.name, operands,
                       typeOf(node.type));
  if (node.attributes)
    state.addAttributes(node.attributes.getValue());
  return static_cast<OpBuilder &>(builder).create(state)->getResult(0);
}

Value ExprEmitter::emit(const Expr &expr) {
  if (Value known = emitted.lookup(expr.get()))
    return known;
  const Node &node = *expr;
  Value value;
  switch (node.kind) {
  case Node::Kind::Load:
    value = load(node);
    break;
  case Node::Kind::Index:
    value = index(node.index);
    if (!node.type.isIndex())
      value = arith::IndexCastOp::create(builder, typeOf(node.type), value);
    break;
  case Node::Kind::Apply:
    value = apply(node);
    break;
  case Node::Kind::Pad:
    if (const Node &inside = *node.operands[0];
        inside.kind == Node::Kind::Load && inside.guards == node.guards) {
      value = load(inside, node.operands[1]);
      break;
    }
    value = emit(node.operands[0]);
    if (Value inside = mask(node.guards))
      value = arith::SelectOp::create(builder, inside, value,
                                      emit(node.operands[1]));
    break;
  case Node::Kind::Accumulator:
    value = accumulators[node.position];
    break;
  }
  return emitted[expr.get()] = value;
}

void ExprEmitter::emit(const Store &store) {
  Value value = emit(store.value);
  Value buffer = function.pointer(store.access.buffer);
  Value where = offsets(store.access);
  tile::StoreOp::create(builder, value, buffer, where,
                        mask(store.access, store.guards));
}

void ExprEmitter::emit(const Check &check) {
  Value holds = emit(check.condition);
  holds = unlessPastEnd(holds, constant(builder.getBoolAttr(true)));
  tile::CheckOp::create(builder, holds, builder.getI32IntegerAttr(check.status),
                        check.message);
}

} // namespace mlir::linstock::codegen
