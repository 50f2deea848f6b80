#include "Dialect/Torch/VerifyBackendContract.h"

#include "Dialect/Torch/TorchOps.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::linstock::torch {
namespace {

bool meetsContract(Value value) {
  auto type = dyn_cast<ValueTensorType>(value.getType());
  if (!type || (type.getRanked() && type.getDtype()))
    return true;
  InFlightDiagnostic error = emitError(value.getLoc())
                             << "the backend contract needs the "
                             << (type.getRanked() ? "dtype" : "rank")
                             << " of every tensor, but found " << type;
  error.attachNote() << "state it in the type, as in !torch.vtensor<[?,3],f32>";
  return false;
}

struct VerifyBackendContract
    : PassWrapper<VerifyBackendContract, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VerifyBackendContract)

  StringRef getArgument() const override {
    return "torch-verify-backend-contract-no-decompositions";
  }
  StringRef getDescription() const override {
    return "Check the backend contract, but for its rule on decompositions";
  }

  void runOnOperation() override {
    auto checkBlock = [](Block *block) {
      bool met = llvm::all_of(block->getArguments(), meetsContract) &&
                 llvm::all_of(*block, [](Operation &op) {
                   return llvm::all_of(op.getResults(), meetsContract);
                 });
      return WalkResult(success(met));
    };
    if (getOperation().walk<WalkOrder::PreOrder>(checkBlock).wasInterrupted())
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace

std::unique_ptr<Pass> createVerifyBackendContract() {
  return std::make_unique<VerifyBackendContract>();
}

} // namespace mlir::linstock::torch
