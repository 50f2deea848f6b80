// HVX adds, subtracts and multiplies floats, and converts them. This pass
// builds the other float ops on vectors from that.

#include "Codegen/Hexagon/Passes.h"
#include "Codegen/Hexagon/VectorMath.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace mlir::linstock::codegen {

#define GEN_PASS_DEF_HEXAGONEXPANDFLOATS
#include "Codegen/Hexagon/Passes.h.inc"

bool computesOnVectors(Operation *op) {
  return op->getNumOperands() && op->getNumResults() == 1 &&
         isa<VectorType>(op->getOperand(0).getType()) &&
         (isa<vector::ReductionOp>(op) ||
          isa<arith::ArithDialect, math::MathDialect>(op->getDialect()));
}

/// Whether the result is cut to a whole number, at once or after it has been
/// selected or converted.
static bool isCut(Operation *op, int depth = 6) {
  return depth && llvm::any_of(op->getUsers(), [&](Operation *user) {
           if (isa<arith::SelectOp, arith::TruncFOp, arith::ExtFOp>(user))
             return isCut(user, depth - 1);
           return isa<math::FloorOp, math::CeilOp, math::TruncOp,
                      arith::FPToSIOp, arith::FPToUIOp>(user);
         });
}

static std::optional<Lanes> divide(arith::DivFOp op, Lanes a, Lanes b) {
  // A quotient that is about to be cut to a whole number has to be exact.
  if (isCut(op))
    return std::nullopt;
  if (!isUniform(b.value))
    return vector_math::divide(a, b);
  ImplicitLocOpBuilder &builder = *a.builder;
  Lanes scalar{&builder, builder.createOrFold<vector::ExtractOp>(b.value, 0)};
  Value inverse = scalar.like(1).apply<arith::DivFOp>(scalar).value;
  return a * Lanes{&builder, builder.createOrFold<vector::BroadcastOp>(
                                 op.getType(), inverse)};
}

static std::optional<Lanes> reduce(vector::ReductionOp op, Lanes x) {
  using enum vector::CombiningKind;
  bool isMaximum = op.getKind() == MAXIMUMF || op.getKind() == MAXNUMF;
  if (op.getKind() == ADD || op.getKind() == MUL || op.getAcc())
    return std::nullopt;
  Value rank =
      vector::ReductionOp::create(*x.builder, isMaximum ? MAXSI : MINSI,
                                  vector_math::toggleOrder(x.bits()).value);
  return vector_math::toggleOrder({x.builder, rank}).asSingle();
}

/// Whether all that is made of `op` is soon rounded to 16 bits.
static bool needsHalfPrecision(Operation *op, int depth = 4) {
  if (isa<arith::TruncFOp>(op))
    return true;
  return depth && llvm::all_of(op->getUsers(), [&](Operation *user) {
           return isa<arith::AddFOp, arith::MulFOp, arith::TruncFOp>(user) &&
                  needsHalfPrecision(user, depth - 1);
         });
}

static std::optional<Lanes> expand(Operation *op,
                                   ImplicitLocOpBuilder &builder) {
  using namespace vector_math;
  using enum Rounding;
  auto operand = [&](unsigned i) { return Lanes{&builder, op->getOperand(i)}; };
  Lanes x = operand(0);
  Type result = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::ExtFOp>(op) && x.element().isBF16() && result.isF32())
    return (x.bits().convert<arith::ExtUIOp>(builder.getI32Type()) << 16)
        .asSingle();
  if (!x.element().isF32())
    return std::nullopt;
  if (isa<arith::TruncFOp>(op) && result.isBF16())
    return toBfloat(x);
  return TypeSwitch<Operation *, std::optional<Lanes>>(op)
      .Case([&](arith::NegFOp) { return (x.bits() ^ INT32_MIN).asSingle(); })
      .Case([&](math::AbsFOp) { return x.magnitude().asSingle(); })
      .Case([&](math::CopySignOp) {
        return (x.magnitude() | operand(1).sign()).asSingle();
      })
      .Case([&](arith::CmpFOp comparison) {
        return compare(comparison.getPredicate(), x, operand(1));
      })
      .Case<arith::MaximumFOp, arith::MaxNumFOp>(
          [&](auto) { return extreme(x, operand(1), true); })
      .Case<arith::MinimumFOp, arith::MinNumFOp>(
          [&](auto) { return extreme(x, operand(1), false); })
      .Case([&](vector::ReductionOp all) { return reduce(all, x); })
      .Case([&](arith::DivFOp div) {
        return codegen::divide(div, x, operand(1));
      })
      .Case([&](math::FmaOp) { return x * operand(1) + operand(2); })
      .Case([&](math::FloorOp) { return round(x, Down); })
      .Case([&](math::CeilOp) { return round(x, Up); })
      .Case([&](math::TruncOp) { return round(x, TowardZero); })
      .Case([&](math::RoundOp) { return round(x, HalfAway); })
      .Case([&](math::RoundEvenOp) { return round(x, HalfEven); })
      .Case([&](math::ExpOp) { return exp(x); })
      .Case([&](math::Exp2Op) { return exp2(x); })
      .Case([&](math::LogOp) { return log(x); })
      .Case([&](math::Log2Op) { return log(x, std::numbers::log2e); })
      .Case([&](math::Log10Op) { return log(x, std::numbers::log10e); })
      .Case([&](math::ErfOp) {
        bool fillsRegisters =
            cast<VectorType>(x.value.getType()).getNumElements() % 32 == 0;
        return fillsRegisters && needsHalfPrecision(op) ? roughErf(x) : erf(x);
      })
      .Case([&](math::TanhOp) { return tanh(x); })
      .Case([&](math::SqrtOp) { return sqrt(x); })
      .Case([&](math::RsqrtOp) { return rsqrt(x); })
      .Default(std::nullopt);
}

/// A loop, since a library call for each of 128 lanes would be slow to build.
static Value applyToEachLane(Operation *op, ImplicitLocOpBuilder &builder) {
  auto type = cast<VectorType>(op->getResult(0).getType());
  auto index = [&](int64_t i) -> Value {
    return arith::ConstantIndexOp::create(builder, i);
  };
  Value zeros = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  auto body = [&](OpBuilder &, Location, Value lane, ValueRange soFar) {
    Operation *scalar = op->clone();
    for (OpOperand &operand : scalar->getOpOperands())
      operand.set(vector::ExtractOp::create(builder, operand.get(), lane));
    scalar->getResult(0).setType(type.getElementType());
    builder.insert(scalar);
    Value next =
        vector::InsertOp::create(builder, scalar->getResult(0), soFar[0], lane);
    scf::YieldOp::create(builder, next);
  };
  return scf::ForOp::create(builder, index(0), index(type.getNumElements()),
                            index(1), zeros, body)
      .getResult(0);
}

namespace {

struct HexagonExpandFloats
    : impl::HexagonExpandFloatsBase<HexagonExpandFloats> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (!computesOnVectors(op))
        return;
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      if (std::optional<Lanes> expanded = expand(op, builder))
        op->getResult(0).replaceAllUsesWith(expanded->value);
      else if (isa<math::MathDialect>(op->getDialect()) &&
               isa<FloatType>(getElementTypeOrSelf(op->getResult(0))) &&
               !isa<math::AbsFOp, math::CopySignOp>(op))
        op->getResult(0).replaceAllUsesWith(applyToEachLane(op, builder));
      if (op->use_empty())
        op->erase();
    });
  }
};

} // namespace

} // namespace mlir::linstock::codegen
