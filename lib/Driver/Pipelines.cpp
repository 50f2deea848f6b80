#include "Driver/Pipelines.h"

#include "Conversion/Passes.h"
#include "Conversion/TorchToContract/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/StringSaver.h"

namespace mlir::linstock {

// None of these canonicalises. That would fold weights, and would read sizes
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

static void buildStablehloPipeline(OpPassManager &manager) {
  manager.addNestedPass<func::FuncOp>(createExpandMath());
  manager.addPass(createCSEPass());
  manager.addNestedPass<func::FuncOp>(createCoreToStablehlo());
}

/// Registers the ways to an output, from `core` and from the backend contract.
static void registerOutput(StringRef name, void (*build)(OpPassManager &)) {
  static llvm::BumpPtrAllocator memory;
  llvm::StringSaver names(memory);
  PassPipelineRegistration<>(names.save("core-to-" + name + "-pipeline"),
                             names.save("Lower core to " + name), build);
  PassPipelineRegistration<>(
      names.save("torch-backend-to-" + name + "-backend-pipeline"),
      names.save("Lower the backend contract to " + name),
      [build](OpPassManager &manager) {
        buildCorePipeline(manager);
        build(manager);
      });
}

void registerFrontendPipelines() {
  registerBackendContractPasses();
  registerPass([] { return createTorchDecompose(); });
  registerPass(createTorchToCore);
  registerPass(createCoreToLinalg);
  registerPass(createExpandMath);
  registerPass(createCoreToStablehlo);

  PassPipelineRegistration<>("torch-backend-to-core-pipeline",
                             "Lower the backend contract to core",
                             buildCorePipeline);
  registerOutput("linalg-on-tensors", buildLinalgPipeline);
  registerOutput("stablehlo", buildStablehloPipeline);
}

} // namespace mlir::linstock
