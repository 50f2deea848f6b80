#include "Codegen/Passes.h"

#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::linstock::codegen {

#define GEN_PASS_REGISTRATION
#include "Codegen/Passes.h.inc"

void buildLinalgToTiles(OpPassManager &passes, StringRef target) {
  passes.addPass(createLinalgToTiles({target.str()}));
}

void buildTilesToLLVM(OpPassManager &passes, StringRef target) {
  passes.addNestedPass<func::FuncOp>(createTilesToVectors({target.str()}));
  passes.addNestedPass<func::FuncOp>(createInlineMath());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createTilesToABI());
  passes.addPass(createVectorsToLLVM());
}

namespace {
struct TargetOptions : PassPipelineOptions<TargetOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The machine to generate code for"),
                             llvm::cl::init("cpu")};
};
} // namespace

void registerPassesAndPipelines() {
  registerCodegenPasses();
  PassPipelineRegistration<TargetOptions>(
      "linalg-to-tiles-pipeline", "Lower Linalg on tensors to tile kernels",
      [](OpPassManager &passes, const TargetOptions &options) {
        buildLinalgToTiles(passes, options.target);
      });
  PassPipelineRegistration<TargetOptions>(
      "tiles-to-llvm-pipeline", "Lower tile kernels to the LLVM dialect",
      [](OpPassManager &passes, const TargetOptions &options) {
        buildTilesToLLVM(passes, options.target);
      });
}

std::optional<Target> findTarget(Operation *op, StringRef name) {
  llvm::Expected<Target> target = Target::lookup(name);
  if (target)
    return *target;
  emitError(op->getLoc(), toString(target.takeError()));
  return std::nullopt;
}

} // namespace mlir::linstock::codegen
