#include "Driver/Module.h"

#include "Driver/Diagnostics.h"
#include "Driver/Limits.h"
#include "Driver/Registration.h"
#include "Support/Interrupt.h"
#include "Support/TemporaryFile.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::linstock {

static std::shared_ptr<MLIRContext> createContext() {
  DialectRegistry registry;
  registerDialects(registry);
  auto context =
      std::make_shared<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

llvm::Expected<Module> Module::read(llvm::MemoryBufferRef source) {
  std::shared_ptr<MLIRContext> context = createContext();
  OwningOpRef<ModuleOp> op;
  if (llvm::Error error = captureErrors(context.get(), [&] {
        op = parseWithinLimits(source, context.get());
        return success(op && succeeded(verify(*op)));
      }))
    return error;
  return Module(context, std::move(op));
}

llvm::Expected<Module> Module::parse(StringRef text, Resources resources) {
  llvm::Expected<Module> module = read({text, "<module>"});
  if (!module)
    return module;
  DialectResourceBlobManager &blobs =
      DenseResourceElementsHandle::getManagerInterface(module->context.get())
          .getBlobManager();
  for (auto &resource : resources)
    if (auto *entry = blobs.lookup(resource.first()))
      entry->setBlob(std::move(resource.second));
  return module;
}

llvm::Expected<Module> Module::load(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::createStringError("could not open input file " + path + ": " +
                                   file.getError().message());
  return read(withoutMark(**file));
}

Module Module::clone() const { return {context, get().clone()}; }

namespace {
struct StopIfInterrupted : PassInstrumentation {
  void runBeforePass(Pass *pass, Operation *op) override {
    if (!isInterrupted())
      return;
    emitError(UnknownLoc::get(op->getContext()), "interrupted");
    signalPassFailure(pass);
  }
};
} // namespace

static LogicalResult runPasses(PassManager &manager, ModuleOp module) {
  manager.addInstrumentation(std::make_unique<StopIfInterrupted>());
  return manager.run(module);
}

llvm::Error Module::run(StringRef pipeline, bool trace) {
  registerPasses();
  return captureErrors(context.get(), [&]() -> LogicalResult {
    auto manager = PassManager::on<ModuleOp>(context.get());
    std::string problem;
    llvm::raw_string_ostream os(problem);
    if (failed(parsePassPipeline(pipeline, manager, os)))
      return emitError(UnknownLoc::get(context.get()), problem);
    if (trace)
      manager.enableIRPrinting(
          nullptr, [](Pass *, Operation *) { return true; },
          /*printModuleScope=*/false, /*printAfterOnlyOnChange=*/true,
          /*printAfterOnlyOnFailure=*/false, llvm::errs(),
          OpPrintingFlags().elideLargeResourceString());
    return runPasses(manager, get());
  });
}

llvm::Error Module::run(function_ref<void(OpPassManager &)> addPasses) {
  auto manager = PassManager::on<ModuleOp>(context.get());
  addPasses(manager);
  return captureErrors(context.get(),
                       [&] { return runPasses(manager, get()); });
}

bool Module::uses(StringRef dialect) const {
  auto isOurs = [&](Type type) {
    return type.getDialect().getNamespace() == dialect;
  };
  return get()
      .walk([&](Operation *nested) {
        auto function = dyn_cast<FunctionOpInterface>(nested);
        return WalkResult(failure(
            nested->getName().getDialectNamespace() == dialect ||
            (function && llvm::any_of(function.getArgumentTypes(), isOurs)) ||
            llvm::any_of(nested->getOperandTypes(), isOurs)));
      })
      .wasInterrupted();
}

std::string Module::print(const OpPrintingFlags &flags) const {
  std::string text;
  llvm::raw_string_ostream os(text);
  get().print(os, flags);
  return text;
}

llvm::Error Module::save(StringRef path) const {
  return replaceFile(path, [&](raw_ostream &os) -> llvm::Error {
    if (path.ends_with_insensitive(".mlirbc"))
      return captureErrors(context.get(),
                           [&] { return writeBytecodeToFile(get(), os); });
    get().print(os, OpPrintingFlags().enableDebugInfo());
    return llvm::Error::success();
  });
}

} // namespace mlir::linstock
