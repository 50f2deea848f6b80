#ifndef LINSTOCK_CONVERSION_PASSES_H
#define LINSTOCK_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::linstock {

/// The operators that need no decomposition from PyTorch: "aten.add.Tensor".
std::vector<std::string> getOpsWithRules();

/// Replaces each op that has a decomposition, but for those in `legalOps`.
std::unique_ptr<Pass> createTorchDecompose(ArrayRef<std::string> legalOps = {});

/// Lowers functions of the torch dialect to `core`, `arith` and `math`.
std::unique_ptr<Pass> createTorchToCore();

/// Lowers each `core` op, and each elementwise op on tensors, on its own.
std::unique_ptr<Pass> createCoreToLinalg();

/// Builds the rarer `math` ops from the common ones.
std::unique_ptr<Pass> createExpandMath();

/// Lowers whole functions of `core`, whose `math` ops have been expanded.
std::unique_ptr<Pass> createCoreToStablehlo();

} // namespace mlir::linstock

#endif // LINSTOCK_CONVERSION_PASSES_H
