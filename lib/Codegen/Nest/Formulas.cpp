// The one stage that computes a value more than once, to keep it out of memory.

#include "Codegen/Nest/Stages.h"

namespace mlir::linstock::codegen {

static bool isFormula(const Nest &nest) {
  constexpr int64_t kMaxFormulaNodes = 16, kMinExpansion = 8;
  if (!nest.definesBuffer() || nest.countDivisions() > 1 ||
      nest.countNodes() > kMaxFormulaNodes ||
      nest.stores.front().access.buffer->home != Buffer::Home::Temporary)
    return false;
  return !anyNode(nest.stores.front().value, [&](const Node &node) {
    if (node.name)
      return node.name->getDialectNamespace() != "arith" || node.isDivision();
    return node.access.buffer &&
           (node.access.isIndirect() ||
            node.access.buffer->size().estimate() * kMinExpansion >
                nest.points().estimate());
  });
}

void inlineFormulas(Program &program) {
  DenseMap<const Buffer *, const Nest *> formulas;
  for (Nest &nest : program.nests) {
    if (nest.boundary)
      formulas.clear();
    // A formula's buffer that is written again is no longer that formula.
    for (const Store &store : nest.stores)
      formulas.erase(store.access.buffer);
    if (nest.isElementwise() && !nest.overwrites)
      nest.rewrite([&](Node &node) -> Expr {
        const Nest *formula = formulas.lookup(node.access.buffer);
        if (!formula || node.access.isIndirect())
          return nullptr;
        return guardLoads(formula->valueAt(node.access.indices), node.guards);
      });
    if (isFormula(nest))
      formulas[nest.stores.front().access.buffer] = &nest;
  }
  program.removeDeadCode();
}

} // namespace mlir::linstock::codegen
