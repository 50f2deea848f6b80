// The functions of `libdevice`, by the symbols that Triton calls them with.

#include "Conversion/Triton/Elementwise.h"

#include "llvm/ADT/StringSet.h"

#include <numbers>

namespace mlir::linstock::tt {

namespace {
struct Call {
  KernelBuilder &b;
  Value x, y, z;
  Type result;

  template <typename Op, typename... Operands>
  Value make(Operands... operands) const {
    return b.make<Op>(operands...);
  }
  Value times(Value a, double factor) const {
    return make<arith::MulFOp>(a, b.real(a, factor));
  }
  Value inverse(Value a) const { return make<arith::DivFOp>(b.real(a, 1), a); }
  Value flag(Value bit) const { return b.cast<arith::ExtUIOp>(result, bit); }
};

struct Function {
  size_t arity;
  Value (*build)(const Call &);
};
} // namespace

template <typename Op>
constexpr Function kUnary{1, [](const Call &c) { return c.make<Op>(c.x); }};
template <typename Op>
constexpr Function kBinary{2,
                           [](const Call &c) { return c.make<Op>(c.x, c.y); }};
template <typename Op>
constexpr Function kCast{
    1, [](const Call &c) { return c.b.cast<Op>(c.result, c.x); }};
template <typename Op>
constexpr Function kCount{
    1, [](const Call &c) { return c.b.resize(c.result, c.make<Op>(c.x)); }};
template <arith::CmpFPredicate Predicate>
constexpr Function kAgainstInfinity{
    1, [](const Call &c) {
      return c.flag(c.b.compare(Predicate, c.make<math::AbsFOp>(c.x),
                                c.b.real(c.x, INFINITY)));
    }};
template <typename Op>
constexpr Function kToInteger{1, [](const Call &c) {
                                return c.b.cast<arith::FPToSIOp>(
                                    c.result, c.make<Op>(c.x));
                              }};

static Value fusedMultiplyAdd(const Call &c) {
  return c.make<math::FmaOp>(c.x, c.y, c.z);
}

static Value reciprocal(const Call &c) { return c.inverse(c.x); }

static Value inverseCubeRoot(const Call &c) {
  return c.inverse(c.make<math::CbrtOp>(c.x));
}

static Value powerOfTen(const Call &c) {
  return c.make<math::PowFOp>(c.b.real(c.x, 10), c.x);
}

static Value integerPower(const Call &c) {
  return c.make<math::PowFOp>(c.x, c.b.cast<arith::SIToFPOp>(c.result, c.y));
}

static Value saturate(const Call &c) {
  return c.make<arith::MinNumFOp>(
      c.make<arith::MaxNumFOp>(c.x, c.b.real(c.x, 0)), c.b.real(c.x, 1));
}

static Value signBit(const Call &c) {
  Value sign = c.make<math::CopySignOp>(c.b.real(c.x, 1), c.x);
  return c.flag(c.b.compare(arith::CmpFPredicate::OLT, sign, c.b.real(c.x, 0)));
}

static Value normalDistribution(const Call &c) {
  return c.times(c.make<math::ErfcOp>(c.times(c.x, -std::numbers::sqrt2 / 2)),
                 0.5);
}

static Value firstSetBit(const Call &c) {
  Value zero = c.b.integer(c.x, 0);
  Value place =
      c.b.add(c.make<math::CountTrailingZerosOp>(c.x), c.b.integer(c.x, 1));
  return c.b.resize(c.result,
                    c.b.select(c.b.compare(arith::CmpIPredicate::eq, c.x, zero),
                               zero, place));
}

static const llvm::StringMap<Function> &functions() {
  using namespace arith;
  using namespace math;
  static const llvm::StringMap<Function> all = [] {
    llvm::StringMap<Function> table;
    auto add = [&](StringRef names, Function function) {
      for (StringRef name : llvm::split(names, ' '))
        table[name] = function;
    };
    add("abs llabs", kUnary<AbsIOp>);
    add("acos", kUnary<AcosOp>);
    add("acosh", kUnary<AcoshOp>);
    add("asin", kUnary<AsinOp>);
    add("asinh", kUnary<AsinhOp>);
    add("atan", kUnary<AtanOp>);
    add("atan2", kBinary<Atan2Op>);
    add("atanh", kUnary<AtanhOp>);
    add("cbrt", kUnary<CbrtOp>);
    add("ceil", kUnary<CeilOp>);
    add("clz clzll", kCount<CountLeadingZerosOp>);
    add("copysign", kBinary<CopySignOp>);
    add("cos", kUnary<CosOp>);
    add("cosh", kUnary<CoshOp>);
    add("erf", kUnary<ErfOp>);
    add("erfc", kUnary<ErfcOp>);
    add("exp", kUnary<ExpOp>);
    add("exp10", {1, powerOfTen});
    add("exp2", kUnary<Exp2Op>);
    add("expm1", kUnary<ExpM1Op>);
    add("fabs", kUnary<AbsFOp>);
    add("fadd_rn dadd_rn", kBinary<AddFOp>);
    add("fdivide fdiv_rn ddiv_rn", kBinary<DivFOp>);
    add("ffs ffsll", {1, firstSetBit});
    add("finite isfinited", kAgainstInfinity<CmpFPredicate::OLT>);
    add("float2int_rd float2ll_rd double2int_rd double2ll_rd",
        kToInteger<FloorOp>);
    add("float2int_rn float2ll_rn double2int_rn double2ll_rn llrint",
        kToInteger<RoundEvenOp>);
    add("float2int_ru float2ll_ru double2int_ru double2ll_ru",
        kToInteger<CeilOp>);
    add("float2int_rz float2ll_rz double2int_rz double2ll_rz", kCast<FPToSIOp>);
    add("float_as_int float_as_uint int_as_float uint_as_float "
        "double_as_longlong longlong_as_double",
        kCast<arith::BitcastOp>);
    add("floor", kUnary<FloorOp>);
    add("fma fma_rn fmaf_rn", {3, fusedMultiplyAdd});
    add("fmod", kBinary<RemFOp>);
    add("fmul_rn dmul_rn", kBinary<MulFOp>);
    add("frcp_rn drcp_rn", {1, reciprocal});
    add("fsub_rn dsub_rn", kBinary<SubFOp>);
    add("int2float_rn int2double_rn ll2float_rn ll2double_rn", kCast<SIToFPOp>);
    add("isinf isinfd", kAgainstInfinity<CmpFPredicate::OEQ>);
    add("isnan isnand", kAgainstInfinity<CmpFPredicate::UNO>);
    add("llround", kToInteger<RoundOp>);
    add("log", kUnary<LogOp>);
    add("log10", kUnary<Log10Op>);
    add("log1p", kUnary<Log1pOp>);
    add("log2", kUnary<Log2Op>);
    add("normcdf", {1, normalDistribution});
    add("popc popcll", kCount<CtPopOp>);
    add("pow", kBinary<PowFOp>);
    add("powi", {2, integerPower});
    add("rcbrt", {1, inverseCubeRoot});
    add("rint nearbyint", kUnary<RoundEvenOp>);
    add("round", kUnary<RoundOp>);
    add("rsqrt frsqrt_rn", kUnary<RsqrtOp>);
    add("saturate", {1, saturate});
    add("signbit signbitd", {1, signBit});
    add("sin", kUnary<SinOp>);
    add("sinh", kUnary<SinhOp>);
    add("sqrt fsqrt_rn dsqrt_rn", kUnary<SqrtOp>);
    add("tan", kUnary<TanOp>);
    add("tanh", kUnary<TanhOp>);
    add("trunc", kUnary<TruncOp>);
    add("uint2float_rn uint2double_rn ull2float_rn ull2double_rn",
        kCast<UIToFPOp>);
    return table;
  }();
  return all;
}

static StringRef nameOf(ExternOp op) {
  StringRef name = op.getSymbol();
  name.consume_front("__nv_");
  name.consume_front("fast_");
  return name;
}

/// The name that the function has for doubles.
static StringRef familyOf(ExternOp op) {
  StringRef name = nameOf(op);
  if (!functions().contains(name))
    name.consume_back("f");
  return name;
}

bool callsLibm(Operation *op) {
  static const llvm::StringSet<> inLibm{
      "fdim",   "hypot",  "ilogb", "j0",        "j1",        "jn",
      "ldexp",  "lgamma", "logb",  "nextafter", "remainder", "scalbn",
      "tgamma", "y0",     "y1",    "yn"};
  auto call = dyn_cast<ExternOp>(op);
  return call && inLibm.contains(familyOf(call));
}

bool isSupported(ExternOp op) {
  return callsLibm(op) ||
         (op.getNumOperands() &&
          functions().lookup(familyOf(op)).arity == op.getNumOperands());
}

Value emitExtern(KernelBuilder &b, ExternOp op, ValueRange operands) {
  Type result = getElementTypeOrSelf(op.getType());
  if (!callsLibm(op))
    return functions()
        .at(familyOf(op))
        .build({b, operands[0], operands[operands.size() > 1], operands.back(),
                result});
  auto module = op->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(nameOf(op));
  if (!callee) {
    auto atTop = OpBuilder::atBlockBegin(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        atTop, op.getLoc(), nameOf(op),
        LLVM::LLVMFunctionType::get(result,
                                    llvm::to_vector(operands.getTypes())));
  }
  return LLVM::CallOp::create(b, callee, operands).getResult();
}

} // namespace mlir::linstock::tt
