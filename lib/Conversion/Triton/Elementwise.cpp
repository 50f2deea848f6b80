#include "Conversion/Triton/Elementwise.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::linstock::tt {

bool isElementwise(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<IntegerAttr, FloatAttr, SplatElementsAttr>(constant.getValue());
  return isa<ub::PoisonOp>(op) ||
         (op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1);
}

static Value emitConstant(KernelBuilder &b, arith::ConstantOp op) {
  TypedAttr value = op.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<TypedAttr>();
  if (Type held = heldType(value.getType()); held != value.getType())
    value = b.getIntegerAttr(
        held, cast<FloatAttr>(value).getValue().bitcastToAPInt());
  return arith::ConstantOp::create(b, value);
}

static Value multiplyHigh(KernelBuilder &b, Value x, Value y) {
  Type type = getElementTypeOrSelf(x);
  unsigned bits = type.getIntOrFloatBitWidth();
  Type wide = b.getIntegerType(2 * bits);
  Value product =
      b.mul(b.cast<arith::ExtUIOp>(wide, x), b.cast<arith::ExtUIOp>(wide, y));
  return b.resize(type, b.make<arith::ShRUIOp>(product, b.integer(wide, bits)));
}

/// A GPU never traps, and lanes that are masked off often divide by zero.
static Value safeDivisor(KernelBuilder &b, Value dividend, Value divisor,
                         bool isSigned) {
  auto equals = [&](Value value, int64_t number) {
    return b.compare(arith::CmpIPredicate::eq, value, b.integer(value, number));
  };
  Value traps = equals(divisor, 0);
  if (isSigned) {
    int64_t least =
        llvm::minIntN(getElementTypeOrSelf(divisor).getIntOrFloatBitWidth());
    traps = b.make<arith::OrIOp>(
        traps, b.both(equals(dividend, least), equals(divisor, -1)));
  }
  return b.select(traps, b.integer(divisor, 1), divisor);
}

/// Floats are `f32` or `f64` here, in `operands` and in the result.
static Value compute(KernelBuilder &b, Operation *op, Values operands) {
  Value x = operands.front(), y = operands.back();
  if (isa<arith::ExtFOp, arith::TruncFOp, FpToFpOp>(op))
    return x;
  if (isa<PreciseDivOp, ApproxDivOp>(op))
    return b.make<arith::DivFOp>(x, y);
  if (isa<PreciseSqrtOp>(op))
    return b.make<math::SqrtOp>(x);
  if (isa<MulHighOp>(op))
    return multiplyHigh(b, x, y);
  if (auto call = dyn_cast<ExternOp>(op))
    return emitExtern(b, call, operands);
  if (auto clamp = dyn_cast<ClampOp>(op))
    return clamp.getPropagateNan() == "all"
               ? b.make<arith::MinimumFOp>(
                     b.make<arith::MaximumFOp>(x, operands[1]), y)
               : b.make<arith::MinNumFOp>(
                     b.make<arith::MaxNumFOp>(x, operands[1]), y);
  if (bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(op);
      isSigned || isa<arith::DivUIOp, arith::RemUIOp>(op))
    operands[1] = safeDivisor(b, x, y, isSigned);

  operands = b.align(operands);
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (element != heldType(element))
    element = b.getF32Type();
  OperationState state(b.getLoc(), op->getName(), operands,
                       withElement(operands[0].getType(), element));
  state.propertiesAttr = op->getPropertiesAsAttribute();
  Operation *made = static_cast<OpBuilder &>(b).create(state);
  SmallVector<Value, 1> folded;
  return succeeded(b.tryFold(made, folded)) && !folded.empty()
             ? folded.front()
             : made->getResult(0);
}

Value emitElementwise(KernelBuilder &b, Operation *op, ValueRange operands) {
  Type type = op->getResult(0).getType(), held = heldType(type);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::ConstantOp op) { return emitConstant(b, op); })
      .Case([&](ub::PoisonOp) { return b.zero(held); })
      .Case([&](arith::SelectOp) {
        return b.select(operands[0], operands[1], operands[2]);
      })
      .Case<arith::BitcastOp, BitcastOp, IntToPtrOp, PtrToIntOp>(
          [&](auto) { return b.cast<arith::BitcastOp>(held, operands[0]); })
      .Case([&](AddPtrOp) {
        // A bool counts as 1, not as -1.
        Value offsets = getElementTypeOrSelf(operands[1]).isInteger(1)
                            ? b.cast<arith::ExtUIOp>(held, operands[1])
                            : b.resize(held, operands[1]);
        return b.add(
            operands[0],
            b.mul(offsets, b.integer(held, pointeeBytes(op->getOperand(0)))));
      })
      .Default([&](Operation *) {
        Values wide;
        for (auto [value, type] : llvm::zip(operands, op->getOperandTypes()))
          wide.push_back(widen(b, value, type));
        auto conversion = dyn_cast<FpToFpOp>(op);
        return narrow(b, compute(b, op, wide), type,
                      conversion && conversion.getRounding() == "rtz");
      });
}

} // namespace mlir::linstock::tt
