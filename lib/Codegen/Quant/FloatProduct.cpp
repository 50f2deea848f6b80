#include "Codegen/Quant/FloatProduct.h"

#include "Codegen/Nest/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

void factorOutScale(Nest &nest, const Contraction &roles) {
  if (!roles.packed->is<arith::MulFOp>())
    return;
  auto countLoops = [&](const Expr &value) {
    return llvm::count_if(nest.serial,
                          [&](const SymInt &i) { return dependsOn(value, i); });
  };
  Expr level = roles.packed->operands[0], scale = roles.packed->operands[1];
  if (countLoops(level) < countLoops(scale))
    std::swap(level, scale);
  // A second sum for the groups takes registers. Many rows need those more, and
  // share the cost of scaling a weight.
  bool isGrouped = countLoops(scale) > 0;
  if (countLoops(scale) == std::ssize(nest.serial) ||
      (isGrouped && !roles.rows.empty()))
    return;

  Type type = scale->type;
  Expr sum = makeAccumulator(0, type), init = nest.accumulators.front().init;
  Expr total = isGrouped ? makeAccumulator(1, type) : sum * scale;
  if (!isGrouped && init->constant() != makeZero(type)->constant())
    total = total + init;
  nest.rewrite([&](Node &node) {
    return node.kind == Node::Kind::Accumulator ? total : nullptr;
  });
  nest.accumulators.front().init = makeZero(type);
  sumProducts(nest, roles.streamed, level);
  if (isGrouped)
    nest.accumulators.push_back({init, makeMultiplyAdd(sum, scale, total)});
  nest.product.value().isGrouped = isGrouped;
}

} // namespace mlir::linstock::codegen
