// A long reduction becomes partial results over blocks of its steps, and a
// reduction of those. The blocks can run on different threads, and a sum of
// floats loses less by rounding. A block of a product's panels fits in cache.

#include "Codegen/Nest/Arithmetic.h"
#include "Codegen/Nest/Contraction.h"
#include "Codegen/Nest/Stages.h"

namespace mlir::linstock::codegen {

static void split(Program &program, Nests &nests, Nests::iterator nest,
                  vector::CombiningKind kind, const Expr &term, int64_t stepsPerBlock) {
  Accumulator &accumulator = nest->accumulators.front();
  Type type = term->type;
  Expr identity = accumulator.identity(kind);

  // Whole outer loops go to the blocks, and then a part of the next one.
  Nest partial(nest->loc);
  Substitution own(nest->loops, partial.addLoops(extentsOf(nest->loops)));
  Indices results = nest->loops, guards;
  Indices serial = std::exchange(nest->serial, {});
  for (auto [position, loop] : llvm::enumerate(serial)) {
    SymInt inner = countPoints(ArrayRef(serial).drop_front(position + 1));
    int64_t block = std::max<int64_t>(
        stepsPerBlock / std::max<int64_t>(inner.estimate(), 1), 1);
    // However short it is expected to be, a sum over keys may be long.
    if (loop.extent().estimate() <= block && !nest->sumsOverKeys) {
      own.set(loop, partial.addSerialLoop(loop.extent()));
      continue;
    }
    SymInt blocks = loop.extent().ceilDiv(block);
    results.push_back(nest->addSerialLoop(blocks));
    SymInt step =
        partial.addLoops(blocks).front() * block + partial.addSerialLoop(block);
    own.set(loop, step);
    if (!loop.extent().isMultipleOf(block))
      guards.push_back(loop.extent() - 1 - step);
  }

  Buffer *buffer = program.addBuffer(type, extentsOf(partial.loops));
  buffer->isConstant = nest->isConstant();
  Expr soFar = makeAccumulator(0, type);
  OperationName combine = accumulator.next->name.value();
  auto pad = [&](const Expr &value) {
    return makePad(guards, guardLoads(own(value), guards), own(identity));
  };
  // Padding each factor keeps the multiplication next to its addition.
  Expr padded = summedProduct(*nest)
                    ? pad(term->operands[0]) * pad(term->operands[1])
                    : pad(term);
  partial.readsInPlace = nest->readsInPlace;
  partial.accumulators.push_back(
      {own(identity), makeApply(combine, type, {soFar, padded})});
  partial.stores.push_back({{buffer, partial.loops}, soFar});
  nests.insert(nest, std::move(partial));
  llvm::erase(results, 0);
  accumulator.next =
      makeApply(combine, type, {soFar, makeLoad({buffer, results})});
}

/// A product's blocks are all of one length, as a guard would slow every step.
/// The block is a new parallel loop, so each has panels of its own.
static void splitProduct(Program &program, Nests &nests, Nests::iterator nest) {
  SymInt loop = *llvm::max_element(nest->serial, [](auto &a, auto &b) {
    return a.extent().estimate() < b.extent().estimate();
  });
  int64_t extent = loop.extent().constant().value_or(1);
  int64_t wanted = nest->steps().estimate() / kTuning.stepsPerBlock;
  auto counts = llvm::seq(wanted, 2 * wanted);
  auto blocks =
      llvm::find_if(counts, [&](int64_t n) { return extent % n == 0; });
  if (blocks == counts.end())
    return;

  Accumulator &accumulator = nest->accumulators.front();
  Type type = accumulator.init->type;
  Nest partial(nest->loc);
  SymInt block = partial.addLoops({*blocks}).front();
  Substitution own(nest->loops, partial.addLoops(extentsOf(nest->loops)));
  for (const SymInt &step : std::exchange(nest->serial, {}))
    own.set(step, step != loop ? partial.addSerialLoop(step.extent())
                               : block * (extent / *blocks) +
                                     partial.addSerialLoop(extent / *blocks));
  Expr soFar = makeAccumulator(0, type);
  partial.accumulators.push_back({makeZero(type), own(accumulator.next)});
  partial.product = std::exchange(nest->product, std::nullopt);
  Buffer *buffer = program.addBuffer(type, extentsOf(partial.loops));
  buffer->isConstant = nest->isConstant();
  partial.stores.push_back({{buffer, partial.loops}, soFar});
  nests.insert(nest, std::move(partial));

  Indices results = nest->loops;
  results.insert(results.begin(), nest->addSerialLoop(*blocks));
  accumulator.next = soFar + makeLoad({buffer, results});
}

void splitReductions(Program &program) {
  for (Section &section : program.sections) {
    Nests &nests = section.nests;
    for (auto nest = nests.begin(); nest != nests.end(); ++nest) {
      // Attention with a few rows has little else for threads to divide.
      bool mixesFewRows = nest->sumsOverKeys;
      int64_t block =
          mixesFewRows ? kTuning.keysPerBlock : kTuning.stepsPerBlock;
      int64_t steps = nest->steps().estimate();
      if (mixesFewRows)
        steps = nest->steps().constant().value_or(INT64_MAX);
      if (nest->accumulators.size() != 1 || !nest->checks.empty() ||
          steps < kTuning.minBlocks * block)
        continue;
      if (Contraction::match(*nest))
        splitProduct(program, nests, nest);
      else if (auto reduction = nest->accumulators.front().asReduction())
        split(program, nests, nest, reduction->first, reduction->second, block);
    }
  }
}

} // namespace mlir::linstock::codegen
