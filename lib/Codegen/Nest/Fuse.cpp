// Fuses each elementwise nest in one of two directions. Neither ever computes
// a value twice.
//
// *Inlining* puts its expression in place of the one load that reads it.
// Otherwise it becomes the *epilogue* of the last nest that it waits for, if it
// reads each of that nest's values exactly once.

#include "Codegen/Nest/Stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

static bool fitTogether(const Nest &a, const Nest &b) {
  return a.countNodes() + b.countNodes() <= kTuning.maxFusedNodes &&
         (a.countDivisions() + 1) * (b.countDivisions() + 1) <=
             kTuning.maxDivisions;
}

//===----------------------------------------------------------------------===//
// Inlining
//===----------------------------------------------------------------------===//

/// The only way in which `consumer` loads `buffer`, if there is just one.
static std::optional<Node> soleLoad(const Nest &consumer,
                                    const Buffer *buffer) {
  std::optional<Node> sole;
  bool several = false;
  consumer.forEachLoad([&](const Node &load) {
    if (load.access.buffer != buffer)
      return;
    several |= load.access.isIndirect() || load.type != buffer->elementType ||
               (sole && (sole->access.indices != load.access.indices ||
                         sole->guards != load.guards));
    sole = load;
  });
  return several ? std::nullopt : sole;
}

static bool inlineInto(Nest &consumer, const Nest &producer) {
  const Store &store = producer.stores.front();
  // Quantising is better done as an epilogue, so that what is stored is bytes.
  if (store.value->is<arith::TruncIOp>() && store.value->type.isInteger(8) &&
      !producer.isConstant())
    return false;
  std::optional<Node> load = soleLoad(consumer, store.access.buffer);
  if (!load || consumer.isConstant() != producer.isConstant() ||
      (consumer.points() * consumer.steps()).estimate() >
          producer.points().estimate() ||
      !fitTogether(consumer, producer))
    return false;

  Expr value = guardLoads(producer.valueAt(load->access.indices), load->guards);
  consumer.rewrite([&](Node &node) {
    return node.access.buffer == store.access.buffer ? value : nullptr;
  });
  consumer.absorbLocation(producer);
  return true;
}

static void inlineProducers(Program &program) {
  // Moving a load down could take it past a write to what it reads, so nests
  // that read such buffers stay where they are.
  DenseSet<const Buffer *> overwrittenLater, readByLaterSections;
  for (Section &section : llvm::reverse(program.sections)) {
    DenseMap<const Buffer *, SmallPtrSet<Nest *, 2>> readers;
    for (Nest &nest : llvm::reverse(section.nests)) {
      Nest *reader = &nest;
      if (nest.definesBuffer()) {
        const Buffer *buffer = nest.stores.front().access.buffer;
        bool movable = buffer->home == Buffer::Home::Temporary &&
                       !readByLaterSections.contains(buffer);
        nest.forEachAccess([&](const Access &access) {
          movable &= !overwrittenLater.contains(access.buffer);
        });
        auto &consumers = readers[buffer];
        if (movable && consumers.size() == 1 &&
            inlineInto(**consumers.begin(), nest))
          reader = *consumers.begin();
      }
      nest.forEachLoad([&](const Node &load) {
        readers[load.access.buffer].insert(reader);
      });
      if (nest.overwrites)
        overwrittenLater.insert(nest.stores.front().access.buffer);
    }
    for (const auto &[buffer, consumers] : readers)
      if (!consumers.empty())
        readByLaterSections.insert(buffer);
    section.forEachAccess([&](const Access &access) {
      readByLaterSections.insert(access.buffer);
    });
  }
}

//===----------------------------------------------------------------------===//
// Epilogues
//===----------------------------------------------------------------------===//

static SymInt positionOf(const Access &access) {
  return linearize(access.indices, access.buffer->shape);
}

/// If `read` visits each element of its buffer once over `loops`, the values of
/// those loops at which it reaches the element that `written` names.
static std::optional<Substitution>
invert(const Access &read, ArrayRef<SymInt> loops, const Access &written) {
  SymInt position = positionOf(read), covered = 1;
  Indices byStride;
  while (byStride.size() < loops.size()) {
    const SymInt *next = llvm::find_if(loops, [&](const SymInt &loop) {
      return position.strideOf(loop) == covered;
    });
    if (next == loops.end())
      return std::nullopt;
    byStride.insert(byStride.begin(), *next);
    covered *= next->extent();
  }
  if (covered != read.buffer->size())
    return std::nullopt;
  return Substitution(byStride,
                      delinearize(positionOf(written), extentsOf(byStride)));
}

static bool appendEpilogue(Nest &producer, Nest epilogue) {
  auto storeTo = [&](const Buffer *buffer) -> const Store * {
    const Store *found =
        llvm::find_if(producer.stores, [&](const Store &store) {
          return store.access.buffer == buffer;
        });
    return found == producer.stores.end() ? nullptr : found;
  };
  if (producer.overwrites || producer.isConstant() != epilogue.isConstant() ||
      !fitTogether(producer, epilogue))
    return false;

  std::optional<Substitution> substitution;
  epilogue.forEachLoad([&](const Node &load) {
    const Store *store = storeTo(load.access.buffer);
    if (store && !substitution &&
        producer.points() == load.access.buffer->size())
      substitution = invert(load.access, epilogue.loops, store->access);
  });
  if (!substitution)
    return false;
  epilogue.substitute(*substitution);

  bool samePoint = true;
  epilogue.rewrite([&](Node &node) -> Expr {
    const Store *store = storeTo(node.access.buffer);
    if (!store)
      return nullptr;
    samePoint &= !node.access.isIndirect() && node.guards.empty() &&
                 producer.points() == node.access.buffer->size() &&
                 positionOf(node.access) == positionOf(store->access);
    return store->value;
  });
  if (!samePoint)
    return false;

  Nest fused = producer;
  fused.stores.append(epilogue.stores);
  fused.checks.append(epilogue.checks);
  fused.absorbLocation(epilogue);
  // Shapes that don't line up would turn vector accesses into gathers.
  if (!fused.splitLoops() && producer.splitLoops())
    return false;
  producer = std::move(fused);
  return true;
}

/// The last nest before `nest` that writes something it reads, or null.
static Nest *findLastProducer(Nests &nests, Nests::iterator nest) {
  SmallPtrSet<const Buffer *, 8> read;
  nest->forEachLoad([&](const Node &load) { read.insert(load.access.buffer); });
  for (Nest &earlier : llvm::reverse(llvm::make_range(nests.begin(), nest)))
    for (const Store &store : earlier.stores)
      if (read.contains(store.access.buffer))
        return &earlier;
  return nullptr;
}

static void appendEpilogues(Nests &nests) {
  for (auto nest = nests.begin(); nest != nests.end();) {
    nest->splitLoops();
    Nest *producer = nest->isElementwise() && !nest->overwrites
                         ? findLastProducer(nests, nest)
                         : nullptr;
    bool fused = producer && appendEpilogue(*producer, *nest);
    nest = fused ? nests.erase(nest) : std::next(nest);
  }
}

void fuse(Program &program) {
  inlineProducers(program);
  program.removeDeadCode();
  for (Section &section : program.sections)
    appendEpilogues(section.nests);
  program.removeDeadCode();
}

} // namespace mlir::linstock::codegen
