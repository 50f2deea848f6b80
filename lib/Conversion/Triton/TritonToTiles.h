#ifndef LINSTOCK_CONVERSION_TRITON_TRITONTOTILES_H
#define LINSTOCK_CONVERSION_TRITON_TRITONTOTILES_H

#include "mlir/Pass/Pass.h"

namespace mlir::linstock {

/// Replaces the module's Triton kernel by a tile kernel, and by the entry
/// points of the C ABI. The slots of `linstock_run` are the weights block,
/// which is empty, the three sizes of the grid, and then each argument: a
/// pointer, an `int64_t` or a `double`.
std::unique_ptr<Pass> createTritonToTiles(StringRef target = "cpu");

/// On the module that results: roughly how many bytes one program moves, and
/// how much scratch it needs.
constexpr StringLiteral kProgramBytesAttr = "tt.program_bytes";
constexpr StringLiteral kScratchBytesAttr = "tt.scratch_bytes";

} // namespace mlir::linstock

#endif // LINSTOCK_CONVERSION_TRITON_TRITONTOTILES_H
