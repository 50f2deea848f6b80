#ifndef LINSTOCK_DIALECT_TORCH_SCHEMA_H
#define LINSTOCK_DIALECT_TORCH_SCHEMA_H

#include "mlir/IR/Types.h"
#include "llvm/ADT/StringMap.h"

#include <optional>

namespace mlir::linstock::torch {

/// An operand or a result in a schema, such as `Scalar alpha=1`.
struct Parameter {
  StringRef type, name, defaultValue;

  bool accepts(Type candidate) const;
  /// It has an annotation that ties it to another parameter: `Tensor(a)`.
  bool isAliased() const { return type.contains('('); }
  bool isWritten() const { return type.contains('!'); }
};

/// PyTorch's declaration of an operator.
struct Schema {
  StringRef text;
  SmallVector<Parameter, 0> operands, results;
  /// It writes an operand, draws random numbers, or exists for its effect.
  bool hasSideEffects = false;

  bool writes() const;
  /// It passes on values of any type, as the operators on lists do.
  bool isGeneric() const;
  std::optional<unsigned> findOperand(StringRef name) const;

  /// The result refers to `text`.
  static Schema parse(StringRef text, bool isRandom);
  /// Every schema, by its op's name without `torch.`: "aten.add.Tensor".
  static const llvm::StringMap<Schema> &all();
  /// Takes a name with or without `torch.`. Returns null if it is unknown.
  static const Schema *lookup(StringRef name);
};

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_SCHEMA_H
