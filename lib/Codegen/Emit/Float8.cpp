#include "Codegen/Emit/Float8.h"

#include "Codegen/Nest/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::linstock::codegen {

using namespace arith;

bool isFloat8(Type type) { return isa<Float8E4M3FNType, Float8E5M2Type>(type); }

template <typename Op>
static Expr with(const Expr &value, int64_t number) {
  return makeApply<Op>(
      {value, makeNumber(value->type, static_cast<double>(number))});
}

/// By way of f16, whose subnormals cost no more than its other values.
static Expr decode(const Expr &value) {
  Builder builder(value->type.getContext());
  Type f32 = builder.getF32Type();
  Expr bits =
      convert(bitcast(value, builder.getI8Type()), builder.getI16Type());
  if (isa<Float8E5M2Type>(value->type))
    return convert(bitcast(with<ShLIOp>(bits, 8), builder.getF16Type()), f32);
  // The exponent is a bit shorter than f16's, and its bias is 8 less.
  Expr half = with<AndIOp>(with<ShLIOp>(bits, 7), 0xbf80);
  Expr number =
      convert(bitcast(half, builder.getF16Type()), f32) * makeNumber(f32, 256);
  // The one pattern past 448 is NaN.
  return selectIfLess(makeNumber(f32, 448), makeApply<math::AbsFOp>(number),
                      makeNumber(f32, NAN), number);
}

/// Rounds an f32 to the nearest, and a tie to the even one.
static Expr encode(const Expr &value, FloatType type) {
  Builder builder(type.getContext());
  Type f32 = builder.getF32Type(), i32 = builder.getI32Type();
  const llvm::fltSemantics &format = type.getFloatSemantics();
  int fraction = static_cast<int>(APFloat::semanticsPrecision(format)) - 1;
  int least = APFloat::semanticsMinExponent(format), dropped = 23 - fraction;
  Expr size = makeApply<math::AbsFOp>(value), bits = bitcast(size, i32);

  Expr isOdd = with<AndIOp>(with<ShRUIOp>(bits, dropped), 1);
  int64_t rebias = int64_t{126 + least} << 23,
          belowHalf = (1 << (dropped - 1)) - 1;
  Expr normal =
      with<ShRUIOp>(with<AddIOp>(bits, belowHalf - rebias) + isOdd, dropped);
  // Added to this, a subnormal is rounded to a whole number of its steps.
  Expr anchor = makeNumber(f32, std::ldexp(1, least - fraction + 23));
  Expr subnormal = bitcast(size + anchor, i32) - bitcast(anchor, i32);
  // What overflows becomes infinity if the format has one, and otherwise NaN.
  constexpr int64_t kInfinity = 0x7c, kNaN = 0x7f;
  Expr byte =
      with<MinUIOp>(selectIfLess(size, makeNumber(f32, std::ldexp(1, least)),
                                 subnormal, normal),
                    isa<Float8E5M2Type>(type) ? kInfinity : kNaN);
  Expr isNaN = with<ShRSIOp>(makeNumber(i32, 0x7f800000) - bits, 31);
  Expr sign = with<AndIOp>(with<ShRUIOp>(bitcast(value, i32), 24), 0x80);
  byte = makeApply<OrIOp>(
      {makeApply<OrIOp>({byte, with<AndIOp>(isNaN, kNaN)}), sign});
  return bitcast(convert(byte, builder.getI8Type()), type);
}

Expr expandFloat8(const Node &node) {
  auto isNarrow = [](const Expr &operand) { return isFloat8(operand->type); };
  if (node.is<BitcastOp, SelectOp>() ||
      (!isFloat8(node.type) && llvm::none_of(node.operands, isNarrow)))
    return nullptr;
  Builder builder(node.type.getContext());
  if (auto value = dyn_cast_if_present<FloatAttr>(node.constant()))
    return bitcast(makeConstant(builder.getIntegerAttr(
                       builder.getI8Type(), value.getValue().bitcastToAPInt())),
                   node.type);
  Node wide = node;
  for (Expr &operand : wide.operands)
    operand = isNarrow(operand) ? decode(operand) : operand;
  if (isFloat8(node.type))
    wide.type = builder.getF32Type();
  Expr result = node.is<ExtFOp, TruncFOp>()
                    ? convert(wide.operands[0], wide.type)
                    : std::make_shared<const Node>(wide);
  return isFloat8(node.type) ? encode(result, cast<FloatType>(node.type))
                             : result;
}

} // namespace mlir::linstock::codegen
