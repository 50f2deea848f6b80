#ifndef LINSTOCK_DIALECT_TORCH_TRANSFORMS_SHARING_H
#define LINSTOCK_DIALECT_TORCH_TRANSFORMS_SHARING_H

// Which mutable tensors share memory.

#include "Dialect/Torch/AtenOp.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::linstock::torch {

/// Whether the op's results may share memory with its first operand.
bool mayBeView(AtenOp op);
/// Whether its result may be that very operand, and not a new view of it.
bool mayReturnOperand(AtenOp op);
/// Whether its results may share memory with the tensors in a list, as
/// `meshgrid`'s do.
bool mayViewElements(AtenOp op);

enum class Sharing : uint8_t { Never, Always, Unknown };
/// `reshape`, `to` and their kin are views only if they can be.
Sharing getSharing(AtenOp op);

/// The operands that the op updates though its schema does not say so: the
/// running statistics of a normalisation that may be training.
SmallVector<Value> getHiddenWrites(AtenOp op);

/// Groups the lists and mutable tensors that may be, hold or view each other.
class AliasGroups {
public:
  explicit AliasGroups(Operation *scope);

  /// Whether anything in the group may be written, here or by unseen code.
  bool mayBeWritten(Value value) const;

private:
  void visit(Operation *op);
  void unite(ArrayRef<Value> values);

  llvm::EquivalenceClasses<void *> groups;
  /// Whatever is written is united with this.
  void *written = this;
  /// A function does not see all that is done to a slot.
  bool seesSlots;
  DenseMap<Attribute, Value> slots;
};

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_TRANSFORMS_SHARING_H
