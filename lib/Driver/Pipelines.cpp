#include "Driver/Pipelines.h"

#include "Conversion/Passes.h"
#include "Conversion/TorchToContract/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::linstock {

// Neither of these canonicalises. That would fold weights, and would read sizes
// back from tensors in place of the values that show which of them are equal.

void buildCorePipeline(OpPassManager &manager) {
  manager.addPass(createVerifyBackendContract());
  manager.addNestedPass<func::FuncOp>(createTorchToCore());
  manager.addPass(createCSEPass());
}

void buildLinalgPipeline(OpPassManager &manager) {
  manager.addNestedPass<func::FuncOp>(createCoreToLinalg());
  manager.addPass(createCSEPass());
}

void registerFrontendPipelines() {
  registerBackendContractPasses();
  registerPass([] { return createTorchDecompose(); });
  registerPass(createTorchToCore);
  registerPass(createCoreToLinalg);

  PassPipelineRegistration<>("torch-backend-to-core-pipeline",
                             "Lower the backend contract to core",
                             buildCorePipeline);
  PassPipelineRegistration<>("core-to-linalg-on-tensors-pipeline",
                             "Lower core to Linalg on tensors",
                             buildLinalgPipeline);
  PassPipelineRegistration<>(
      "torch-backend-to-linalg-on-tensors-backend-pipeline",
      "Lower the backend contract to Linalg on tensors",
      [](OpPassManager &manager) {
        buildCorePipeline(manager);
        buildLinalgPipeline(manager);
      });
}

} // namespace mlir::linstock
