// f32 functions that vectorise. Each treats NaN, infinities, signed zeros and
// denormals as libm does. The coefficients are minimax fits of relative error;
// the bounds, in units in the last place, include rounding and are tested.

#include "Codegen/Lower/Fits.h"
#include "Codegen/Passes.h"
#include "Support/Erf.h"
#include "Support/Polynomial.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace mlir::linstock::codegen {

#define GEN_PASS_DEF_INLINEMATH
#include "Codegen/Passes.h.inc"

namespace {

using enum arith::CmpFPredicate;
using namespace fits;

/// Adding this leaves the nearest integer in the low bits, with room for two
/// exponent biases.
constexpr float kRound = 0x1.8p23F + 2 * kExponentBias;

class MathBuilder {
public:
  explicit MathBuilder(Operation *op)
      : builder(op->getLoc(), op), floats(op->getResult(0).getType()),
        integers(builder.getI32Type()) {
    if (auto vector = dyn_cast<VectorType>(floats))
      integers = vector.clone(integers);
  }

  Value exp(Value x);
  Value exp2(Value x);
  Value log(Value x);
  Value log2(Value x);
  Value erf(Value x);
  Value tanh(Value x);
  Value sin(Value x) { return periodic<math::SinOp>(x, 0); }
  Value cos(Value x) { return periodic<math::CosOp>(x, 0.5); }

private:
  Value shiftedSine(Value x, double halfTurns);
  template <typename Op>
  Value periodic(Value x, double halfTurns);
  Value scaledExp(Value r, Value rounded);
  template <typename Join>
  Value logarithm(Value x, Join join);
  Value saturatingOdd(Value x, float limit, ArrayRef<float> numerator,
                      ArrayRef<float> denominator);

  Value constant(Type type, TypedAttr value) {
    if (auto vector = dyn_cast<VectorType>(type))
      value = DenseElementsAttr::get(vector, value);
    return arith::ConstantOp::create(builder, value);
  }
  Value real(float x) { return constant(floats, builder.getF32FloatAttr(x)); }
  Value integer(int32_t x) {
    return constant(integers, builder.getI32IntegerAttr(x));
  }
  template <typename Op, typename... Args>
  Value make(Args... args) {
    return Op::create(builder, args...);
  }
  Value mul(Value a, Value b) { return make<arith::MulFOp>(a, b); }
  /// Fused on targets that can.
  Value mulAdd(Value a, Value b, Value c) {
    constexpr auto kFuse = arith::FastMathFlags::contract;
    return make<arith::AddFOp>(make<arith::MulFOp>(a, b, kFuse), c, kFuse);
  }
  Value choose(Value a, arith::CmpFPredicate predicate, float b, Value yes,
               Value no) {
    return make<arith::SelectOp>(make<arith::CmpFOp>(predicate, a, real(b)),
                                 yes, no);
  }
  Value polynomial(Value x, ArrayRef<float> coefficients) {
    return evaluatePolynomial(
        coefficients, [&](float c) { return real(c); },
        [&](Value sum, Value c) { return mulAdd(sum, x, c); });
  }

  ImplicitLocOpBuilder builder;
  Type floats, integers;
};

} // namespace

/// 2^n * exp(r), where `rounded` is n + `kRound`.
Value MathBuilder::scaledExp(Value r, Value rounded) {
  Value result = polynomial(r, kExp);

  // Scaling by two halves reaches denormals and infinity.
  Value both = make<arith::BitcastOp>(integers, rounded);
  Value half = make<arith::ShRUIOp>(both, integer(1));
  for (Value biased : {half, make<arith::SubIOp>(both, half)}) {
    Value bits = make<arith::ShLIOp>(biased, integer(kMantissaBits));
    result = mul(result, make<arith::BitcastOp>(floats, bits));
  }
  return result;
}

/// Takes x as n * ln 2 + r. Within 2 ulp.
Value MathBuilder::exp(Value x) {
  constexpr float kUnderflow = -104, kOverflow = 89;
  Value bounded = choose(x, OGT, kOverflow, real(kOverflow), x);
  Value rounded =
      mulAdd(bounded, real(std::numbers::log2e_v<float>), real(kRound));
  Value n = make<arith::SubFOp>(rounded, real(kRound));
  Value r = mulAdd(n, real(-kLn2Low), mulAdd(n, real(-kLn2High), bounded));
  Value result = scaledExp(r, rounded);
  return choose(x, OLT, kUnderflow, real(0), result);
}

/// Within 2 ulp, and exact for integers.
Value MathBuilder::exp2(Value x) {
  constexpr float kUnderflow = -151, kOverflow = 129;
  Value bounded = choose(x, OGT, kOverflow, real(kOverflow), x);
  Value rounded = make<arith::AddFOp>(bounded, real(kRound));
  Value n = make<arith::SubFOp>(rounded, real(kRound));
  Value r =
      mul(make<arith::SubFOp>(bounded, n), real(std::numbers::ln2_v<float>));
  Value result = scaledExp(r, rounded);
  return choose(x, OLT, kUnderflow, real(0), result);
}

/// `join(e, log(m))`, where x = 2^e * m and m is near 1.
template <typename Join>
Value MathBuilder::logarithm(Value x, Join join) {
  constexpr float kSmallest = std::numeric_limits<float>::min();
  constexpr auto kRootHalf =
      std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  Value normal = choose(x, OLT, kSmallest, mul(x, real(0x1p24F)), x);
  Value bits = make<arith::SubIOp>(make<arith::BitcastOp>(integers, normal),
                                   integer(kRootHalf));
  Value e = make<arith::SIToFPOp>(
      floats, make<arith::ShRSIOp>(bits, integer(kMantissaBits)));
  e = make<arith::SubFOp>(e, choose(x, OLT, kSmallest, real(24), real(0)));
  Value mantissa = make<arith::AndIOp>(bits, integer((1 << kMantissaBits) - 1));
  Value m = make<arith::BitcastOp>(
      floats, make<arith::AddIOp>(mantissa, integer(kRootHalf)));

  // log(1 + f) = 2 atanh(s) = f - s * (f - 2s^2/3 - ...), with s = f / (2 + f).
  Value f = make<arith::SubFOp>(m, real(1));
  Value s = make<arith::DivFOp>(f, make<arith::AddFOp>(f, real(2)));
  Value square = mul(s, s);
  Value series = mul(square, polynomial(square, kAtanh));
  Value result = join(e, mulAdd(s, make<arith::SubFOp>(series, f), f));
  result = choose(x, OEQ, 0, real(-INFINITY), result);
  result = choose(x, OLT, 0, real(NAN), result);
  return choose(x, UGE, INFINITY, x, result);
}

/// Within 2 ulp.
Value MathBuilder::log(Value x) {
  return logarithm(x, [&](Value e, Value rest) {
    return mulAdd(e, real(kLn2High), mulAdd(e, real(kLn2Low), rest));
  });
}

/// Within 3 ulp, and exact for powers of two.
Value MathBuilder::log2(Value x) {
  return logarithm(x, [&](Value e, Value rest) {
    return mulAdd(rest, real(std::numbers::log2e_v<float>), e);
  });
}

/// x * P(x^2) / Q(x^2), never past 1 in size, and exactly that from `limit` on.
Value MathBuilder::saturatingOdd(Value x, float limit,
                                 ArrayRef<float> numerator,
                                 ArrayRef<float> denominator) {
  Value size = make<math::AbsFOp>(x), square = mul(x, x);
  Value top = mul(size, polynomial(square, numerator));
  Value ratio = make<arith::DivFOp>(top, polynomial(square, denominator));
  ratio = choose(ratio, OGT, 1, real(1), ratio);
  return make<math::CopySignOp>(choose(size, OGE, limit, real(1), ratio), x);
}

Value MathBuilder::erf(Value x) {
  return saturatingOdd(x, erf_fit::kLimit, erf_fit::kNumerator,
                       erf_fit::kDenominator);
}

/// Within 6 ulp.
Value MathBuilder::tanh(Value x) {
  return saturatingOdd(x, kTanhLimit, kTanhNumerator, kTanhDenominator);
}

/// sin(x + halfTurns * pi), for x up to 2^22 in size. It takes the argument as
/// n * pi + r, in doubles, so that r stays accurate near a multiple of pi.
Value MathBuilder::shiftedSine(Value x, double halfTurns) {
  // The first part has 29 bits, so its product with n is exact.
  constexpr double kPiHigh = 0x1.921fb54p1, kPiLow = 0x1.10b4611a62633p-29;
  constexpr double kRoundDouble = 0x1.8p52;
  // Taylor's series of sin(r) / r.
  constexpr std::array<float, 7> kSine{1,
                                       -1.F / 6,
                                       1.F / 120,
                                       -1.F / 5040,
                                       1.F / 362880,
                                       -1.F / 39916800,
                                       1.F / 6227020800.F};
  auto like = [&](Type element) -> Type {
    auto vector = dyn_cast<VectorType>(floats);
    return vector ? vector.clone(element) : element;
  };
  Type doubles = like(builder.getF64Type());
  auto number = [&](double value) {
    return constant(doubles, builder.getF64FloatAttr(value));
  };
  Value wide = make<arith::ExtFOp>(doubles, x);
  Value rounded = make<arith::AddFOp>(
      mulAdd(wide, number(std::numbers::inv_pi), number(halfTurns)),
      number(kRoundDouble));
  Value n = make<arith::SubFOp>(
      make<arith::SubFOp>(rounded, number(kRoundDouble)), number(halfTurns));
  Value r = make<arith::TruncFOp>(
      floats, mulAdd(n, number(-kPiLow), mulAdd(n, number(-kPiHigh), wide)));
  Value sine = mul(r, polynomial(mul(r, r), kSine));
  // An odd n changes the sign.
  Value parity = make<arith::TruncIOp>(
      integers, make<arith::BitcastOp>(like(builder.getI64Type()), rounded));
  return make<arith::BitcastOp>(
      floats, make<arith::XOrIOp>(make<arith::BitcastOp>(integers, sine),
                                  make<arith::ShLIOp>(parity, integer(31))));
}

/// Within 3 ulp. A huge argument is rare, so it is left to libm.
template <typename Op>
Value MathBuilder::periodic(Value x, double halfTurns) {
  Value usual = shiftedSine(x, halfTurns);
  Value isHuge = make<arith::CmpFOp>(OGT, make<math::AbsFOp>(x), real(0x1p22F));
  Value hasHuge = isHuge;
  if (isa<VectorType>(floats))
    hasHuge = make<vector::ReductionOp>(vector::CombiningKind::OR, isHuge);
  auto mend = [&](OpBuilder &, Location) {
    scf::YieldOp::create(builder,
                         make<arith::SelectOp>(isHuge, make<Op>(x), usual));
  };
  auto keep = [&](OpBuilder &, Location) {
    scf::YieldOp::create(builder, usual);
  };
  return scf::IfOp::create(builder, hasHuge, mend, keep).getResult(0);
}

namespace {
struct InlineMath : impl::InlineMathBase<InlineMath> {
  using InlineMathBase::InlineMathBase;

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (!hasVectorDoubles && isa<math::SinOp, math::CosOp>(op))
        return;
      auto build = TypeSwitch<Operation *, Value (MathBuilder::*)(Value)>(op)
                       .Case([](math::ExpOp) { return &MathBuilder::exp; })
                       .Case([](math::Exp2Op) { return &MathBuilder::exp2; })
                       .Case([](math::LogOp) { return &MathBuilder::log; })
                       .Case([](math::Log2Op) { return &MathBuilder::log2; })
                       .Case([](math::ErfOp) { return &MathBuilder::erf; })
                       .Case([](math::TanhOp) { return &MathBuilder::tanh; })
                       .Case([](math::SinOp) { return &MathBuilder::sin; })
                       .Case([](math::CosOp) { return &MathBuilder::cos; })
                       .Default(nullptr);
      if (!build || !getElementTypeOrSelf(op->getResult(0)).isF32())
        return;
      op->getResult(0).replaceAllUsesWith(
          (MathBuilder(op).*build)(op->getOperand(0)));
      op->erase();
    });
  }
};
} // namespace

} // namespace mlir::linstock::codegen
