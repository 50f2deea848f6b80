#include "Codegen/Nest/Contraction.h"

#include "Dialect/Tile/TileOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

static bool readsOnlyConstants(const Expr &expr) {
  return !anyNode(expr, [](const Node &node) {
    return node.kind == Node::Kind::Load && !node.access.buffer->isConstant;
  });
}

bool isWindowed(const Expr &operand, const Nest &nest) {
  auto uses = [](const SymInt &index, ArrayRef<SymInt> loops) {
    return llvm::any_of(loops, [&](auto &i) { return index.dependsOn(i); });
  };
  return anyNode(operand, [&](const Node &node) {
    return llvm::any_of(node.access.indices, [&](const SymInt &index) {
      return uses(index, nest.loops) && uses(index, nest.serial);
    });
  });
}

static std::optional<Contraction> withRoles(const Nest &nest, Expr streamed,
                                            Expr packed) {
  Contraction found{std::move(streamed), std::move(packed), {}, {}, {}};
  for (const SymInt &loop : nest.loops)
    (!dependsOn(found.packed, loop)     ? found.rows
     : !dependsOn(found.streamed, loop) ? found.columns
                                        : found.batch)
        .push_back(loop);
  auto count = [](ArrayRef<SymInt> loops) {
    return countPoints(loops).estimate();
  };
  if (found.columns.empty() ||
      (!readsOnlyConstants(found.packed) &&
       std::min(count(found.rows), count(found.columns)) <
           kTuning.minSizeWorthPacking))
    return std::nullopt;
  return found;
}

Expr summedProduct(const Nest &nest) {
  if (nest.product && nest.accumulators[0].next->is<tile::DotOp>())
    return nest.accumulators[0].next;
  if (nest.accumulators.size() != 1)
    return nullptr;
  auto sum = nest.accumulators.front().asReduction();
  if (!sum || sum->first != vector::CombiningKind::ADD ||
      !sum->second->is<arith::MulFOp, arith::MulIOp>())
    return nullptr;
  return sum->second;
}

std::optional<Contraction> Contraction::match(const Nest &nest) {
  Expr product = summedProduct(nest);
  if (!product || nest.readsInPlace)
    return std::nullopt;
  Expr lhs = product->operands[0], rhs = product->operands[1];
  if (product->is<tile::DotOp>())
    return withRoles(nest, lhs, rhs);
  auto appeal = [&](const Expr &operand) {
    return std::pair(!isWindowed(operand, nest), readsOnlyConstants(operand));
  };
  if (appeal(lhs) > appeal(rhs))
    std::swap(lhs, rhs);
  if (std::optional<Contraction> found = withRoles(nest, lhs, rhs))
    return found;
  return isWindowed(lhs, nest) ? std::nullopt : withRoles(nest, rhs, lhs);
}

void sumProducts(Nest &nest, const Expr &a, const Expr &b) {
  Accumulator &sum = nest.accumulators.front();
  Expr soFar = makeAccumulator(0, sum.init->type);
  sum.next = nest.product ? makeDot(*nest.product->kernel, a, b, soFar)
                          : makeMultiplyAdd(a, b, soFar);
}

} // namespace mlir::linstock::codegen
