#ifndef LINSTOCK_DIALECT_TORCH_ATENOP_H
#define LINSTOCK_DIALECT_TORCH_ATENOP_H

#include "Dialect/Torch/Schema.h"

#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::linstock::torch {

template <typename ConcreteOp>
struct HasSchema : OpTrait::TraitBase<ConcreteOp, HasSchema> {};

/// Any `aten` or `prims` operator. This one class is registered under every
/// name in the schema table, and the schema says all else about the op.
///
///     %y = torch.aten.relu %x : !torch.vtensor<[4],f32> ->
///     !torch.vtensor<[4],f32>
class AtenOp : public Op<AtenOp, OpTrait::ZeroRegions, OpTrait::ZeroSuccessors,
                         OpTrait::VariadicOperands, OpTrait::VariadicResults,
                         HasSchema, MemoryEffectOpInterface::Trait> {
public:
  using Op::Op;

  static bool classof(Operation *op) { return op->hasTrait<HasSchema>(); }
  /// Required of every op class; no op has this name.
  static StringRef getOperationName() { return "torch.aten"; }

  /// Such as "aten.add.Tensor".
  StringRef getOperatorName() { return (*this)->getName().stripDialect(); }
  const Schema &getSchema() { return *Schema::lookup(getOperatorName()); }

  static ParseResult parse(OpAsmParser &parser, OperationState &state);
  void print(OpAsmPrinter &printer);
  LogicalResult verify();
  LogicalResult fold(ArrayRef<Attribute> operands,
                     SmallVectorImpl<OpFoldResult> &results);
  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects);
};

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_ATENOP_H
