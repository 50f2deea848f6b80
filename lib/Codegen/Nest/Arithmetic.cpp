#include "Codegen/Nest/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

template <typename IntegerOp, typename FloatOp>
static Expr applyByType(const Expr &a, const Expr &b) {
  return a->type.isFloat() ? makeApply<FloatOp>({a, b})
                           : makeApply<IntegerOp>({a, b});
}

Expr operator+(const Expr &a, const Expr &b) {
  return applyByType<arith::AddIOp, arith::AddFOp>(a, b);
}

Expr operator-(const Expr &a, const Expr &b) {
  return applyByType<arith::SubIOp, arith::SubFOp>(a, b);
}

Expr operator*(const Expr &a, const Expr &b) {
  return applyByType<arith::MulIOp, arith::MulFOp>(a, b);
}

Expr makeNumber(Type type, double value) {
  if (type.isFloat())
    return makeConstant(FloatAttr::get(type, value));
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return makeConstant(
      IntegerAttr::get(type, llvm::SignExtend64(std::llround(value), bits)));
}

template <typename Op>
static Expr apply(Type type, ArrayRef<Expr> operands,
                  DictionaryAttr attributes = {}) {
  return makeApply(OperationName(Op::getOperationName(), type.getContext()),
                   type, operands, attributes);
}

Expr convert(const Expr &value, Type type, bool isSigned) {
  Type from = value->type;
  if (from == type)
    return value;
  if (from.isIndex() || type.isIndex())
    return apply<arith::IndexCastOp>(type, value);
  bool widens = from.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth();
  if (from.isFloat() && type.isFloat()) {
    // Neither of f16 and bf16 holds the other.
    if (from.getIntOrFloatBitWidth() == type.getIntOrFloatBitWidth())
      return convert(convert(value, Float32Type::get(type.getContext())), type);
    return widens ? apply<arith::ExtFOp>(type, value)
                  : apply<arith::TruncFOp>(type, value);
  }
  if (from.isFloat())
    return apply<arith::FPToSIOp>(type, value);
  if (type.isFloat())
    return isSigned ? apply<arith::SIToFPOp>(type, value)
                    : apply<arith::UIToFPOp>(type, value);
  if (!widens)
    return apply<arith::TruncIOp>(type, value);
  return isSigned ? apply<arith::ExtSIOp>(type, value)
                  : apply<arith::ExtUIOp>(type, value);
}

Expr bitcast(const Expr &value, Type type) {
  return apply<arith::BitcastOp>(type, value);
}

Expr selectIfLess(const Expr &a, const Expr &b, const Expr &yes,
                  const Expr &no) {
  Builder builder(a->type.getContext());
  Expr isLess = apply<arith::CmpFOp>(
      builder.getI1Type(), {a, b},
      builder.getDictionaryAttr(builder.getNamedAttr(
          "predicate", arith::CmpFPredicateAttr::get(
                           builder.getContext(), arith::CmpFPredicate::OLT))));
  return apply<arith::SelectOp>(yes->type, {isLess, yes, no});
}

} // namespace mlir::linstock::codegen
