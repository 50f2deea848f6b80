#ifndef LINSTOCK_CONVERSION_TRITON_PREPARE_H
#define LINSTOCK_CONVERSION_TRITON_PREPARE_H

#include "Dialect/Triton/TritonOps.h"

namespace mlir::linstock::tt {

/// Finds the module's kernel, and leaves it with no calls, no branches but
/// those of `scf`, and only ops that can be emitted. Reports any other.
FailureOr<FuncOp> prepareKernel(ModuleOp module);

} // namespace mlir::linstock::tt

#endif // LINSTOCK_CONVERSION_TRITON_PREPARE_H
