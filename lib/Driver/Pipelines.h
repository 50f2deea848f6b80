#ifndef LINSTOCK_DRIVER_PIPELINES_H
#define LINSTOCK_DRIVER_PIPELINES_H

// The phases between PyTorch and Linalg. Each function adds one to a pass
// manager that runs on a module.

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::linstock {

struct BackendContractOptions : PassPipelineOptions<BackendContractOptions> {
  Option<bool> decompose{*this, "decompose", llvm::cl::init(true),
                         llvm::cl::desc("Decompose complex operators")};
  ListOption<std::string> legalOps{*this, "backend-legal-ops",
                                   llvm::cl::desc("Operators to keep whole")};
};

/// From what the importer makes to the backend contract.
void buildBackendContractPipeline(OpPassManager &manager,
                                  const BackendContractOptions &options);
/// From the torch dialect, decomposed or not, to `core`.
void buildCorePipeline(OpPassManager &manager);
/// From `core` to Linalg on tensors.
void buildLinalgPipeline(OpPassManager &manager);

/// Makes these pipelines, and their passes, known by name.
void registerFrontendPipelines();

} // namespace mlir::linstock

#endif // LINSTOCK_DRIVER_PIPELINES_H
