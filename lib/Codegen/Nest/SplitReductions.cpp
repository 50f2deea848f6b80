// A long reduction becomes partial results over blocks of its steps, and a
// reduction of those. The blocks can run on different threads, and a sum of
// floats loses less by rounding. A block of a product's panels fits in cache.

#include "Codegen/Nest/Arithmetic.h"
#include "Codegen/Nest/Contraction.h"
#include "Codegen/Nest/Stages.h"

namespace mlir::linstock::codegen {

static void split(Program &program, Nests &nests, Nests::iterator nest,
                  vector::CombiningKind kind, const Expr &term) {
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
        kTuning.stepsPerBlock / std::max<int64_t>(inner.estimate(), 1), 1);
    if (loop.extent().estimate() <= block) {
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
  Expr padded = makePad(guards, guardLoads(own(term), guards), own(identity));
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
      if (nest->accumulators.size() != 1 || !nest->checks.empty() ||
          nest->steps().estimate() < kTuning.minBlocks * kTuning.stepsPerBlock)
        continue;
      if (Contraction::match(*nest))
        splitProduct(program, nests, nest);
      else if (auto reduction = nest->accumulators.front().asReduction())
        split(program, nests, nest, reduction->first, reduction->second);
    }
  }
}

} // namespace mlir::linstock::codegen
