// Computes a value again wherever it is used, to keep it out of memory.

#include "Codegen/Nest/Stages.h"

namespace mlir::linstock::codegen {

/// Whether a few cheap ops make its buffer of indices and much smaller tensors.
static bool isCheap(const Nest &nest) {
  if (!nest.definesBuffer() || nest.countDivisions() > 1 ||
      nest.countNodes() > kTuning.maxRematerializedNodes ||
      nest.stores.front().access.buffer->home != Buffer::Home::Temporary)
    return false;
  return !anyNode(nest.stores.front().value, [&](const Node &node) {
    if (node.name)
      return node.name->getDialectNamespace() != "arith" || node.isDivision();
    return node.access.buffer &&
           (node.access.isIndirect() ||
            node.access.buffer->size().estimate() * kTuning.minExpansion >
                nest.points().estimate());
  });
}

static void rematerializeIn(Nests &nests) {
  DenseMap<const Buffer *, const Nest *> definitions;
  for (Nest &nest : nests) {
    // A buffer that is written again no longer holds what defined it.
    for (const Store &store : nest.stores)
      definitions.erase(store.access.buffer);
    if (nest.isElementwise() && !nest.overwrites)
      nest.rewrite([&](Node &node) -> Expr {
        const Nest *source = definitions.lookup(node.access.buffer);
        if (!source || node.access.isIndirect())
          return nullptr;
        return guardLoads(source->valueAt(node.access.indices), node.guards);
      });
    if (isCheap(nest))
      definitions[nest.stores.front().access.buffer] = &nest;
  }
}

void rematerialize(Program &program) {
  for (Section &section : program.sections)
    rematerializeIn(section.nests);
  program.removeDeadCode();
}

} // namespace mlir::linstock::codegen
