#ifndef LINSTOCK_DIALECT_TORCH_CARRIED_H
#define LINSTOCK_DIALECT_TORCH_CARRIED_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::linstock::torch {

/// One result of a `prim.If` or a `prim.Loop`, and all that flows into it.
struct Carried {
  Carried(Operation *op, unsigned position);
  static std::vector<Carried> all(Operation *op);

  /// Adds a result to `op`, which is replaced by a new op. `inputs` are as the
  /// member of that name.
  static Carried add(Operation *&op, Type type, ValueRange inputs,
                     RewriterBase &rewriter);
  /// Removes a result that nothing uses. `op` is replaced likewise.
  static void erase(Operation *&op, unsigned position, RewriterBase &rewriter);

  OpResult result;
  /// What the body of a loop sees. Null for a branch.
  BlockArgument argument;
  /// What each branch yields; or a loop's first value, and what its body
  /// yields.
  std::array<OpOperand *, 2> inputs;
};

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_CARRIED_H
