#ifndef LINSTOCK_DIALECT_TILE_TILEOPS_H
#define LINSTOCK_DIALECT_TILE_TILEOPS_H

#include "Support/MicroKernel.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::linstock::tile {
/// `tile` with a last axis of 1.
Type getReducedType(Type tile);

/// How many bytes an element takes in memory.
int64_t getByteWidth(Type element);

/// On a module: the values that `linstock_prepare` is given, and the size of
/// the block that it fills.
constexpr StringLiteral kConstantsAttr = "tile.constants";
constexpr StringLiteral kWeightBytesAttr = "tile.weight_bytes";

/// A kernel's first arguments are the grid point and its scratch memory.
constexpr unsigned kImplicitKernelArguments = 2;
} // namespace mlir::linstock::tile

#include "Dialect/Tile/TileDialect.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Tile/TileOps.h.inc"

#endif // LINSTOCK_DIALECT_TILE_TILEOPS_H
