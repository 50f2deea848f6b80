#ifndef LINSTOCK_DIALECT_HEXAGON_HEXAGONOPS_H
#define LINSTOCK_DIALECT_HEXAGON_HEXAGONOPS_H

#include "Dialect/Tile/TileOps.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"

namespace mlir::linstock::hexagon {
/// A function named `hvx.NAME.LANES` stands for the HVX instruction NAME, on
/// vectors of any length.
constexpr StringLiteral kInstructionPrefix = "hvx.";
} // namespace mlir::linstock::hexagon

#include "Dialect/Hexagon/HexagonDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Hexagon/HexagonTypes.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Hexagon/HexagonOps.h.inc"

#endif // LINSTOCK_DIALECT_HEXAGON_HEXAGONOPS_H
