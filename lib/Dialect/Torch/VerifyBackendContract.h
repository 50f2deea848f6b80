#ifndef LINSTOCK_DIALECT_TORCH_VERIFYBACKENDCONTRACT_H
#define LINSTOCK_DIALECT_TORCH_VERIFYBACKENDCONTRACT_H

#include "mlir/Pass/Pass.h"

namespace mlir::linstock::torch {

/// Checks that every tensor has a known rank and dtype, and reports the first
/// one in program order that does not.
std::unique_ptr<Pass> createVerifyBackendContract();

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_VERIFYBACKENDCONTRACT_H
