#ifndef LINSTOCK_CONVERSION_TORCHTOCONTRACT_PASSES_H
#define LINSTOCK_CONVERSION_TORCHTOCONTRACT_PASSES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::linstock {

struct BackendContractOptions : PassPipelineOptions<BackendContractOptions> {
  Option<unsigned> maxIterations{
      *this, "max-iterations", llvm::cl::init(10),
      llvm::cl::desc("How often to run the simplification pipeline, at most")};
  Option<bool> decompose{*this, "decompose", llvm::cl::init(true),
                         llvm::cl::desc("Decompose complex operators")};
  Option<bool> decomposeComplexOps{*this, "decompose-complex-ops",
                                   llvm::cl::init(true),
                                   llvm::cl::desc("The same as decompose")};
  ListOption<std::string> legalOps{*this, "backend-legal-ops",
                                   llvm::cl::desc("Operators to keep whole")};
};

/// From any module of the torch dialect to the backend contract.
void buildBackendContractPipeline(OpPassManager &manager,
                                  const BackendContractOptions &options);

/// Checks the contract, but for its rule on decompositions.
std::unique_ptr<Pass> createVerifyBackendContract();

/// Makes these, and their steps, known by name.
void registerBackendContractPasses();

} // namespace mlir::linstock

#endif // LINSTOCK_CONVERSION_TORCHTOCONTRACT_PASSES_H
