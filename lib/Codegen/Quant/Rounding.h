#ifndef LINSTOCK_CODEGEN_QUANT_ROUNDING_H
#define LINSTOCK_CODEGEN_QUANT_ROUNDING_H

#include "Codegen/Quant/NestBuilder.h"

namespace mlir::linstock::codegen {

/// The elements of a tensor that share a scale: along each dimension, how many
/// neighbours do. Each count divides its dimension.
using GroupShape = SmallVector<int64_t, 4>;

/// These add the nests that quantise `values`, and return a buffer of f32 that
/// holds what the levels stand for.
///
/// For weights, each group takes the scale that leaves the least squared error.
Buffer *roundWeights(NestBuilder &builder, Buffer *values,
                     const GroupShape &group, unsigned bits);
/// For activations, its largest magnitude becomes the level 127.
Buffer *roundActivations(NestBuilder &builder, Buffer *values,
                         const GroupShape &group);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_QUANT_ROUNDING_H
