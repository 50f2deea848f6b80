// With a few queries, threads have little to divide but the keys. As in
// flash decoding, each block of keys gets a softmax of its own, which gives its
// largest score (its *peak*), the total of its weights, and its mix of values.
//
// Combining the blocks is attention again. A block's peak stands for its scores
// and its mix for its values, and its weight counts `total` times in the sum.

#include "Codegen/Attention/Blocks.h"

#include "Codegen/Nest/Arithmetic.h"
#include "Codegen/Nest/Contraction.h"
#include "Codegen/Quant/NestBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::linstock::codegen {
namespace {
/// Loads of what each block yields.
struct Partials {
  Expr peak, total, mix;
};
} // namespace

static Partials attendToBlock(NestBuilder &builder, const Attention &attention,
                              const SymInt &block) {
  // Blocks are of equal length, so that few keys are padding.
  const SymInt &count = attention.key.extent();
  SymInt length = count.ceilDiv(block.extent());
  SymInt member = SymInt::counter(length), key = block * length + member;
  Indices guards;
  if (block.extent() * length != count)
    guards.push_back(count - 1 - key);
  auto inBlock = [&](const Expr &value) {
    return guardLoads(Substitution(attention.key, key)(value), guards);
  };

  // Rows that meet the same keys come last, and make up a tile.
  Indices rows = attention.rows;
  auto sharing = std::ranges::stable_partition(
      rows, [&](auto &row) { return dependsOn(attention.keys(), row); });
  rows.insert(sharing.begin(), block);
  auto define = [&](ArrayRef<SymInt> inner, const Expr &value,
                    ArrayRef<SymInt> serial = {},
                    ArrayRef<Accumulator> accumulators = {}) {
    Indices at = rows;
    llvm::append_range(at, inner);
    Buffer *buffer = builder.define(at, value, serial, accumulators);
    if (llvm::is_contained(inner, member))
      buffer->shape.back() = kTuning.keysPerBlock;
    return makeLoad({buffer, at});
  };

  const Nest &scores = attention.scores();
  const Accumulator &dot = scores.accumulators.front();
  Expr zero = dot.init, lowest = makeNumber(zero->type, -INFINITY);
  Expr soFar = makeAccumulator(0, zero->type);
  Expr score = define(
      member, makePad(guards, inBlock(scores.stores.front().value), lowest),
      scores.serial, Accumulator{zero, inBlock(dot.next)});
  Expr peak =
      define({}, soFar, member,
             Accumulator{lowest, makeApply<arith::MaximumFOp>({soFar, score})});
  // A block that is all hidden has weights of 0, whatever the others hold.
  Expr weight = define(
      member,
      makeApply<math::ExpOp>(score - selectIfLess(lowest, peak, peak, zero)));
  Expr total = define({}, soFar, member, Accumulator{zero, soFar + weight});
  Expr value = makePad(guards, inBlock(attention.values()), zero);
  Indices columns = llvm::filter_to_vector<4>(
      attention.chain.back().loops,
      [&](const SymInt &loop) { return !llvm::is_contained(rows, loop); });
  return {peak, total,
          define(columns, soFar, member,
                 Accumulator{zero, soFar + weight * value})};
}

Nests splitIntoBlocks(Program &program, Attention &attention) {
  Nests nests;
  auto end = nests.emplace(nests.end(), attention.scores().loc);
  NestBuilder builder(program, nests, end);
  SymInt block =
      SymInt::counter(attention.key.extent().ceilDiv(kTuning.keysPerBlock));
  Partials partials = attendToBlock(builder, attention, block);
  nests.erase(end);
  nests.front().readsInPlace = nests.back().readsInPlace = true;

  Expr soFar = makeAccumulator(0, partials.mix->type);
  Expr mixed = soFar + attention.weights() * partials.mix;
  std::vector<Nest> &chain = attention.chain;
  chain.erase(chain.begin());
  for (Nest &nest : llvm::drop_end(chain))
    for (Accumulator &sum : nest.accumulators)
      if (sum.next->is<arith::AddFOp>())
        sum.next = soFar + sum.asReduction().value().second * partials.total;
  chain.back().accumulators.front().next = mixed;
  for (Buffer *matrix : attention.matrices)
    matrix->shape.back() = block.extent();
  for (Nest &nest : chain) {
    nest.rewrite([&](Node &node) {
      return node.access.buffer == attention.matrices.front() ? partials.peak
                                                              : nullptr;
    });
    nest.substitute({attention.key, block});
    llvm::replace(nest.loops, attention.key, block);
    llvm::replace(nest.serial, attention.key, block);
  }
  return nests;
}

} // namespace mlir::linstock::codegen
