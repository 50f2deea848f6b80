#ifndef LINSTOCK_CODEGEN_LOWER_LAUNCHTABLE_H
#define LINSTOCK_CODEGEN_LOWER_LAUNCHTABLE_H

#include "Dialect/Tile/TileOps.h"
#include "runtime/abi.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::linstock::codegen {

/// A run of launches, as data. A deep model has thousands, which would take
/// LLVM longer as code than all of its kernels do.
class LaunchTable {
public:
  /// A value of the entry function, a kernel's name, or null for zero.
  using Base = llvm::PointerUnion<Attribute, Value>;

  void add(tile::LaunchOp launch, int64_t site);

  ArrayRef<linstock_launch> getLaunches() const { return launches; }
  ArrayRef<linstock_operand> getArguments() const { return arguments; }
  auto getBases() const { return bases.keys(); }

private:
  linstock_operand encode(Base base, int64_t offset);
  linstock_operand encode(Value value);

  SmallVector<linstock_launch, 0> launches;
  SmallVector<linstock_operand, 0> arguments;
  llvm::MapVector<Base, int64_t> bases;
};

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_LOWER_LAUNCHTABLE_H
