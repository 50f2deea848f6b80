// Fuses each elementwise nest in one of two directions. Neither computes a
// value twice, unless all that it takes is widening.
//
// *Inlining* puts its expression in place of the one load that reads it.
// Otherwise it becomes the *epilogue* of the last nest that it waits for, if it
// reads each of that nest's values exactly once.

#include "Codegen/Nest/Contraction.h"
#include "Codegen/Nest/Epilogue.h"
#include "Codegen/Nest/Stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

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

/// Whether `producer` only widens floats, which `consumer` loads as vectors.
/// Widening them at each use then costs less than storing them wide.
static bool widensVectors(const Nest &producer, const Nest &consumer) {
  const Store &store = producer.stores.front();
  if (!store.value->is<arith::ExtFOp>() || producer.isConstant() ||
      !store.value->operands[0]->access.buffer || !summedProduct(consumer))
    return false;
  std::optional<Contraction> roles = Contraction::match(consumer);
  return !roles || roles->packed->access.buffer == store.access.buffer;
}

static bool inlineInto(Nest &consumer, const Nest &producer) {
  const Store &store = producer.stores.front();
  // Quantising is better done as an epilogue, so that what is stored is bytes.
  if (store.value->is<arith::TruncIOp>() && store.value->type.isInteger(8) &&
      !producer.isConstant())
    return false;
  std::optional<Node> load = soleLoad(consumer, store.access.buffer);
  if (!load || consumer.isConstant() != producer.isConstant() ||
      ((consumer.points() * consumer.steps()).estimate() >
           producer.points().estimate() &&
       !widensVectors(producer, consumer)) ||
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
