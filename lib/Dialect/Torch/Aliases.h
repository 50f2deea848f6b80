#ifndef LINSTOCK_DIALECT_TORCH_ALIASES_H
#define LINSTOCK_DIALECT_TORCH_ALIASES_H

// What may be written, and under which names.

#include "mlir/IR/Operation.h"

namespace mlir::linstock::torch {

/// Whether `type` is `!torch.tensor`, or a container of it.
bool holdsMutableTensor(Type type);
/// `type`, with `!torch.vtensor` for each `!torch.tensor` in it.
Type withValueTensors(Type type);

/// Whether the user writes the operand, by its schema.
bool isWrite(OpOperand &use);

/// Whether `object`, a list or a mutable tensor, is as it was made and has no
/// other name. With `at`, that is asked of the times when that op runs.
/// Writing a tensor's elements, or making a view of it, does not count.
bool isIntact(Value object, Operation *at = nullptr);

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_ALIASES_H
