// Sizes, and the arithmetic and checks that a program does on them.

#include "Conversion/TorchToCore/Registry.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::linstock::torch {

static Datum assertAsync(Call &op) {
  check(convert(op.self(), DType::Bool), core::runtimeError,
        op.has("assert_msg") ? op["assert_msg"].string()
                             : "an assertion failed");
  return List();
}

static SymInt nonZero(Emitter &emitter, const SymInt &divisor) {
  emitter.require(emitter.isAtLeast(SymInt::max(divisor, divisor * -1), 1),
                  core::runtimeError, "a size is divided by zero");
  return divisor;
}

static Condition negate(Emitter &emitter, Value condition) {
  return {emitter.combine<arith::XOrIOp>(condition, emitter.getFlag(true))};
}

template <typename Op>
static Datum logical(Call &op) {
  return Condition{
      op.emitter().combine<Op>(op["a"].condition(), op["b"].condition())};
}

/// A float that follows from a dynamic size is a 0-d float64 tensor.
static void addFloatRules(Registry &rules) {
  auto read = [](Call &op, StringRef name) {
    return convert(op[name].tensor(), DType::Float64);
  };
  auto binary = [&](StringRef name,
                    Tensor (*function)(const Term &, const Term &)) {
    rules.lower(
        name, [=](Call &op) { return function(read(op, "a"), read(op, "b")); });
  };
  rules.lower("Float.int", [=](Call &op) { return read(op, "a"); });
  rules.lower("sqrt.float",
              [=](Call &op) { return apply<math::SqrtOp>(read(op, "a")); });
  binary("add.float", operator+);
  binary("mul.float", operator*);
  binary("div.float", operator/);
  binary("pow.float", apply<math::PowFOp>);
}

void addScalarRules(Registry &rules) {
  addFloatRules(rules);
  rules.lower("size.int sym_size.int",
              [](Call &op) { return op.self().size(op.dim()); });
  rules.lower("numel sym_numel", [](Call &op) { return op.self().numel(); });
  rules.lower("neg.int", [](Call &op) { return op["a"].size() * -1; });

  auto binary = [&](StringRef name, auto function) {
    rules.lower(name, [=](Call &op) -> Datum {
      return function(op.emitter(), op["a"].size(), op["b"].size());
    });
  };
  using Int = const SymInt &;
  binary("add.int", [](Emitter &, Int a, Int b) { return a + b; });
  binary("sub.int", [](Emitter &, Int a, Int b) { return a - b; });
  binary("mul.int", [](Emitter &, Int a, Int b) { return a * b; });
  binary("floordiv.int",
         [](Emitter &e, Int a, Int b) { return a.floorDiv(nonZero(e, b)); });
  binary("remainder.int",
         [](Emitter &e, Int a, Int b) { return a.mod(nonZero(e, b)); });
  binary("prim.min.int",
         [](Emitter &, Int a, Int b) { return SymInt::min(a, b); });
  binary("prim.max.int",
         [](Emitter &, Int a, Int b) { return SymInt::max(a, b); });
  binary("eq.int",
         [](Emitter &e, Int a, Int b) { return Condition{e.isEqual(a, b)}; });
  binary("ne.int",
         [](Emitter &e, Int a, Int b) { return negate(e, e.isEqual(a, b)); });
  binary("ge.int",
         [](Emitter &e, Int a, Int b) { return Condition{e.isAtLeast(a, b)}; });
  binary("gt.int", [](Emitter &e, Int a, Int b) {
    return Condition{e.isAtLeast(a, b + 1)};
  });
  binary("le.int",
         [](Emitter &e, Int a, Int b) { return Condition{e.isAtLeast(b, a)}; });
  binary("lt.int", [](Emitter &e, Int a, Int b) {
    return Condition{e.isAtLeast(b, a + 1)};
  });

  rules.lower("__and__.bool", logical<arith::AndIOp>);
  rules.lower("__or__.bool", logical<arith::OrIOp>);
  rules.lower("__not__", [](Call &op) {
    return negate(op.emitter(), op["self"].condition());
  });
  rules.lower("_assert_async _assert_async.msg", assertAsync);
}

} // namespace mlir::linstock::torch
