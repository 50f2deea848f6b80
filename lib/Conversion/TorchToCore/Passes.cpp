#include "Conversion/Passes.h"

#include "Conversion/TorchToCore/Arguments.h"
#include "Conversion/TorchToCore/Generator.h"
#include "Conversion/TorchToCore/Interpreter.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::linstock {
namespace {

/// A pass that runs rules, on each function that has a body.
template <typename Derived>
struct RulePass : PassWrapper<Derived, OperationPass<func::FuncOp>> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                    core::CoreDialect, math::MathDialect, scf::SCFDialect,
                    tensor::TensorDialect, torch::TorchDialect>();
  }
  void runOnOperation() override {
    func::FuncOp function = this->getOperation();
    if (!function.isExternal() && failed(apply(function)))
      this->signalPassFailure();
  }
  virtual LogicalResult apply(func::FuncOp function) = 0;
};

struct TorchDecompose : RulePass<TorchDecompose> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TorchDecompose)

  explicit TorchDecompose(ArrayRef<std::string> names) { legalOps = names; }
  TorchDecompose(const TorchDecompose &other) : RulePass(other) {}

  StringRef getArgument() const override {
    return "torch-decompose-complex-ops";
  }
  StringRef getDescription() const override {
    return "Replace the operators that the backend contract excludes";
  }

  LogicalResult apply(func::FuncOp function) override {
    llvm::StringSet<> legal;
    for (StringRef name : legalOps) {
      name.consume_front("torch.");
      if (!torch::Schema::lookup(name))
        return emitError(function.getLoc(), "no operator has the name '")
               << name << "', which is listed as backend-legal";
      legal.insert(name);
    }
    return torch::Interpreter::decompose(function, legal);
  }

  ListOption<std::string> legalOps{*this, "legal-ops",
                                   llvm::cl::desc("Operators to keep whole")};
};

struct TorchToCore : RulePass<TorchToCore> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TorchToCore)

  StringRef getArgument() const override { return "torch-to-core"; }
  StringRef getDescription() const override {
    return "Lower the torch dialect to core, arith, math and scf";
  }

  LogicalResult apply(func::FuncOp function) override {
    recordDTypes(function);
    if (failed(torch::Interpreter::lower(function)))
      return failure();
    function->removeAttr(torch::defaultDTypeAttrName);
    return torch::bindSeed(function);
  }

  /// Builtin tensors don't tell uint8 from int8, so the signature must.
  static void recordDTypes(func::FuncOp function) {
    auto nameOf = [](Type type) -> StringAttr {
      auto tensor = dyn_cast<torch::ValueTensorType>(type);
      auto dtype = tensor ? torch::dtypeFromType(tensor.getDtype())
                          : torch::getNumberDType(type);
      return dtype ? StringAttr::get(type.getContext(), torch::getName(*dtype))
                   : nullptr;
    };
    for (auto [position, type] : llvm::enumerate(function.getArgumentTypes()))
      if (StringAttr name = nameOf(type))
        function.setArgAttr(position, "linstock.dtype", name);
    for (auto [position, type] : llvm::enumerate(function.getResultTypes()))
      if (StringAttr name = nameOf(type))
        function.setResultAttr(position, "linstock.dtype", name);
  }
};

} // namespace

std::vector<std::string> getOpsWithRules() {
  return torch::Registry::get().getNames();
}

std::unique_ptr<Pass> createTorchDecompose(ArrayRef<std::string> legalOps) {
  return std::make_unique<TorchDecompose>(legalOps);
}

std::unique_ptr<Pass> createTorchToCore() {
  return std::make_unique<TorchToCore>();
}

} // namespace mlir::linstock
