// Builds the `math` ops that accelerators' dialects lack from those that they
// have. Upstream's expansions need static shapes, and overflow or cancel where
// these don't.

#include "Conversion/Passes.h"
#include "Dialect/Core/CoreOps.h"
#include "Support/Erf.h"
#include "Support/Polynomial.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::linstock {
namespace {

using namespace math;
using std::numbers::ln2;

/// A float or a tensor of them, with operators that build `arith` ops.
struct Real {
  ImplicitLocOpBuilder *builder;
  Value value;

  template <typename Op, typename... Others>
  Real apply(Others... others) const {
    return {builder, Op::create(*builder, value, like(others).value...)};
  }
  Real like(Real other) const { return other; }
  Real like(double number) const;
  bool isSingle() const {
    return getElementTypeOrSelf(value).getIntOrFloatBitWidth() <= 32;
  }

  Real operator-() const { return apply<arith::NegFOp>(); }
  Real operator+(auto other) const { return apply<arith::AddFOp>(other); }
  Real operator-(auto other) const { return apply<arith::SubFOp>(other); }
  Real operator*(auto other) const { return apply<arith::MulFOp>(other); }
  Real operator/(auto other) const { return apply<arith::DivFOp>(other); }
  friend Real operator-(double number, Real x) { return x.like(number) - x; }
  friend Real operator/(double number, Real x) { return x.like(number) / x; }

  /// `yes` where this is less than `bound`, and `no` elsewhere and at NaN.
  Real ifBelow(double bound, Real yes, Real no) const {
    Value isBelow = arith::CmpFOp::create(*builder, arith::CmpFPredicate::OLT,
                                          value, like(bound).value);
    return {builder,
            arith::SelectOp::create(*builder, isBelow, yes.value, no.value)};
  }
};

Real Real::like(double number) const {
  TypedAttr scalar = builder->getFloatAttr(getElementTypeOrSelf(value), number);
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return {builder, arith::ConstantOp::create(*builder, scalar)};
  Value single = arith::ConstantOp::create(
      *builder,
      DenseElementsAttr::get(type.clone(ArrayRef<int64_t>()), scalar));
  return {
      builder,
      core::BroadcastOp::create(
          *builder, type, single, builder->getDenseI64ArrayAttr({}),
          tensor::createDynamicDimValues(*builder, builder->getLoc(), value))};
}

Real copySign(Real size, Real sign) { return size.apply<CopySignOp>(sign); }

Real copySignBit(Real size, Real sign) {
  ImplicitLocOpBuilder &builder = *size.builder;
  Type type = size.value.getType();
  Type integer = builder.getIntegerType(
      getElementTypeOrSelf(type).getIntOrFloatBitWidth());
  if (auto tensor = dyn_cast<ShapedType>(type))
    integer = tensor.clone(integer);
  auto bits = [&](Real x) -> Value {
    return arith::BitcastOp::create(builder, integer, x.value);
  };
  Value signBit = arith::AndIOp::create(
      builder, ValueRange{bits(sign), bits(sign.like(-0.0))});
  Value joined =
      arith::OrIOp::create(builder, bits(size.apply<AbsFOp>()), signBit);
  return {&builder, arith::BitcastOp::create(builder, type, joined)};
}

Real polynomial(Real x, ArrayRef<float> coefficients) {
  return evaluatePolynomial(
      coefficients, [&](float c) { return x.like(c); },
      [&](Real sum, Real c) { return sum * x + c; });
}

/// Below this, erf is a series. Above it, erfc is a continued fraction.
constexpr double kErfTail = 1.5;

Real erfNearZero(Real x) {
  Real square = x * x, sum = x.like(1);
  for (int n = x.isSingle() ? 16 : 28; n > 0; --n)
    sum = sum * square * (2.0 / (2 * n + 1)) + 1;
  return x * sum * (-square).apply<ExpOp>() * (2 * std::numbers::inv_sqrtpi);
}

Real erfcOfTail(Real x) {
  Real fraction = x;
  for (int n = x.isSingle() ? 22 : 90; n > 0; --n)
    fraction = x + n / 2.0 / fraction;
  return (-(x * x)).apply<ExpOp>() * std::numbers::inv_sqrtpi / fraction;
}

Real erf(Real x) {
  Real size = x.apply<AbsFOp>();
  if (!x.isSingle())
    return size.ifBelow(kErfTail, erfNearZero(x),
                        copySign(1 - erfcOfTail(size), x));
  Real bounded = size.apply<arith::MinimumFOp>(erf_fit::kLimit),
       square = bounded * bounded;
  Real ratio = bounded * polynomial(square, erf_fit::kNumerator) /
               polynomial(square, erf_fit::kDenominator);
  Real saturated = (-size).ifBelow(-erf_fit::kLimit, x.like(1),
                                   ratio.apply<arith::MinimumFOp>(1));
  return copySign(saturated, x);
}

Real erfc(Real x) {
  Real size = x.apply<AbsFOp>(), tail = erfcOfTail(size);
  return size.ifBelow(kErfTail, 1 - erfNearZero(x),
                      x.ifBelow(0, 2 - tail, tail));
}

/// (e^|x| + sign * e^-|x|) / 2, which is finite a little further than e^|x| is.
Real halfSum(Real size, double sign) {
  Real root = (size * 0.5).apply<ExpOp>();
  return root * 0.5 * root + sign / 2 / (root * root);
}

Real sinh(Real x) {
  Real size = x.apply<AbsFOp>(), less = size.apply<ExpM1Op>();
  return copySign(
      size.ifBelow(1, (less + less / (less + 1)) * 0.5, halfSum(size, -1)), x);
}

/// log(x + sqrt(x^2 + c)), given by how much the sum exceeds 1 for a small x.
Real areaFunction(Real x, Real excess) {
  constexpr double kHuge = 0x1p28;
  return x.ifBelow(kHuge, excess.apply<Log1pOp>(), x.apply<LogOp>() + ln2);
}

Real asinh(Real x) {
  Real size = x.apply<AbsFOp>(), square = x * x;
  return copySign(
      areaFunction(size, size + square / ((square + 1).apply<SqrtOp>() + 1)),
      x);
}

Real acosh(Real x) {
  return areaFunction(x, x - 1 +
                             (x - 1).apply<SqrtOp>() * (x + 1).apply<SqrtOp>());
}

/// Exact at each power of `base`.
Real logarithm(Real x, double base) {
  Real near = x.apply<LogOp>() / std::log(base);
  Real whole = (near + 0.5).apply<FloorOp>();
  Value isPower =
      arith::CmpFOp::create(*x.builder, arith::CmpFPredicate::OEQ,
                            x.like(base).apply<PowFOp>(whole).value, x.value);
  return {x.builder, arith::SelectOp::create(*x.builder, isPower, whole.value,
                                             near.value)};
}

std::optional<Real> expand(Operation *op, Real x) {
  auto otherSide = [&] { return ((1 - x) * (x + 1)).apply<SqrtOp>(); };
  return TypeSwitch<Operation *, std::optional<Real>>(op)
      .Case([&](AcosOp) { return otherSide().apply<Atan2Op>(x); })
      .Case([&](AcoshOp) { return acosh(x); })
      .Case([&](AsinOp) { return x.apply<Atan2Op>(otherSide()); })
      .Case([&](AsinhOp) { return asinh(x); })
      .Case([&](AtanOp) { return x.apply<Atan2Op>(1); })
      .Case([&](AtanhOp) {
        return (x.apply<Log1pOp>() - (-x).apply<Log1pOp>()) * 0.5;
      })
      .Case([&](CopySignOp) {
        return copySignBit(x, {x.builder, op->getOperand(1)});
      })
      .Case([&](CoshOp) { return halfSum(x.apply<AbsFOp>(), 1); })
      .Case([&](ErfOp) { return erf(x); })
      .Case([&](ErfcOp) { return erfc(x); })
      .Case([&](Exp2Op) { return x.like(2).apply<PowFOp>(x); })
      .Case([&](Log10Op) { return logarithm(x, 10); })
      .Case([&](Log2Op) { return logarithm(x, 2); })
      .Case([&](SinhOp) { return sinh(x); })
      .Case([&](TruncOp) {
        return x.ifBelow(0, x.apply<CeilOp>(), x.apply<FloorOp>());
      })
      .Default(std::nullopt);
}

struct ExpandMath : PassWrapper<ExpandMath, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandMath)

  explicit ExpandMath(ArrayRef<std::string> legal) { legalOps = legal; }
  ExpandMath(const ExpandMath &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "core-expand-math"; }
  StringRef getDescription() const override {
    return "Build the rarer math ops from the common ones";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, core::CoreDialect,
                    tensor::TensorDialect>();
  }

  void replace(Operation *op) {
    if (!isa_and_nonnull<MathDialect>(op->getDialect()) ||
        llvm::is_contained(legalOps, op->getName().getStringRef()))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (std::optional<Real> result =
            expand(op, {&builder, op->getOperand(0)})) {
      op->getResult(0).replaceAllUsesWith(result->value);
      op->erase();
    }
  }

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) { replace(op); });
    // The others' expansions hold these.
    getOperation().walk([&](CopySignOp op) { replace(op); });
  }

  ListOption<std::string> legalOps{
      *this, "legal-ops", llvm::cl::desc("Ops to keep, such as math.erf")};
};

} // namespace

std::unique_ptr<Pass> createExpandMath(ArrayRef<std::string> legalOps) {
  return std::make_unique<ExpandMath>(legalOps);
}

} // namespace mlir::linstock
