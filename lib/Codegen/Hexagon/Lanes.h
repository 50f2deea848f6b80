#ifndef LINSTOCK_CODEGEN_HEXAGON_LANES_H
#define LINSTOCK_CODEGEN_HEXAGON_LANES_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

/// A vector or a scalar, with operators that build `arith` ops. A C++ number
/// takes the type of the other operand. Integers are signed, and only they can
/// be compared.
struct Lanes {
  ImplicitLocOpBuilder *builder;
  Value value;

  Type element() const { return getElementTypeOrSelf(value); }
  bool isFloat() const { return isa<FloatType>(element()); }
  Lanes like(Lanes other) const { return other; }
  Lanes like(double number) const;

  template <typename Op>
  Lanes apply(auto other) const {
    return {builder, builder->createOrFold<Op>(value, like(other).value)};
  }
  template <typename Op>
  Lanes convert(Type to) const {
    auto vector = dyn_cast<VectorType>(value.getType());
    return {builder,
            builder->createOrFold<Op>(vector ? vector.clone(to) : to, value)};
  }

  Lanes operator+(auto x) const {
    return pick<arith::AddFOp, arith::AddIOp>(x);
  }
  Lanes operator-(auto x) const {
    return pick<arith::SubFOp, arith::SubIOp>(x);
  }
  Lanes operator*(auto x) const {
    return pick<arith::MulFOp, arith::MulIOp>(x);
  }
  friend Lanes operator-(double number, Lanes x) { return x.like(number) - x; }
  Lanes operator&(auto x) const { return apply<arith::AndIOp>(x); }
  Lanes operator|(auto x) const { return apply<arith::OrIOp>(x); }
  Lanes operator^(auto x) const { return apply<arith::XOrIOp>(x); }
  Lanes operator<<(auto x) const { return apply<arith::ShLIOp>(x); }
  Lanes operator>>(auto x) const { return apply<arith::ShRSIOp>(x); }
  Lanes min(auto x) const { return apply<arith::MinSIOp>(x); }
  Lanes max(auto x) const { return apply<arith::MaxSIOp>(x); }

  Lanes compare(arith::CmpIPredicate predicate, Lanes other) const;
  Lanes operator<(auto x) const {
    return compare(arith::CmpIPredicate::slt, like(x));
  }
  Lanes operator>(auto x) const { return like(x) < *this; }
  /// For a condition: `yes` where it holds, and `no` elsewhere.
  Lanes choose(Lanes yes, auto no) const {
    return {builder, builder->createOrFold<arith::SelectOp>(
                         value, yes.value, yes.like(no).value)};
  }

  /// The bits of a float: all of them, its sign, and the rest.
  Lanes bits() const;
  Lanes sign() const;
  Lanes magnitude() const;
  /// The f32 with these bits.
  Lanes asSingle() const {
    return convert<arith::BitcastOp>(builder->getF32Type());
  }

private:
  template <typename OnFloats, typename OnIntegers>
  Lanes pick(auto other) const {
    return isFloat() ? apply<OnFloats>(other) : apply<OnIntegers>(other);
  }
};

constexpr int32_t bitsOf(float x) { return std::bit_cast<int32_t>(x); }
constexpr int32_t kInfinityBits = 0x7f800000;

/// Whether a vector is known to have one value in all lanes.
bool isUniform(Value vector);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_HEXAGON_LANES_H
