#include "Driver/Module.h"

#include "Driver/Diagnostics.h"
#include "Driver/Registration.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Parser/Parser.h"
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

llvm::Expected<Module>
Module::read(function_ref<OwningOpRef<ModuleOp>(const ParserConfig &)> parser) {
  std::shared_ptr<MLIRContext> context = createContext();
  OwningOpRef<ModuleOp> op;
  if (llvm::Error error = captureErrors(context.get(), [&] {
        op = parser(ParserConfig(context.get()));
        return success(bool(op));
      }))
    return error;
  return Module(context, std::move(op));
}

llvm::Expected<Module> Module::parse(StringRef text, Resources resources) {
  llvm::Expected<Module> module = read([&](const ParserConfig &config) {
    return parseSourceString<ModuleOp>(text, config, "<module>");
  });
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
  return read([&](const ParserConfig &config) {
    // Some editors start a file with a byte-order mark, which MLIR rejects.
    auto file = llvm::MemoryBuffer::getFile(path);
    if (StringRef text = file ? (*file)->getBuffer() : "";
        text.consume_front("\xEF\xBB\xBF"))
      return parseSourceString<ModuleOp>(text, config, path);
    return parseSourceFile<ModuleOp>(path, config);
  });
}

Module Module::clone() const { return {context, get().clone()}; }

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
    return manager.run(get());
  });
}

llvm::Error Module::run(function_ref<void(OpPassManager &)> addPasses) {
  auto manager = PassManager::on<ModuleOp>(context.get());
  addPasses(manager);
  return captureErrors(context.get(), [&] { return manager.run(get()); });
}

bool Module::uses(StringRef dialect) const {
  auto isOurs = [&](Type type) {
    return type.getDialect().getNamespace() == dialect;
  };
  return get()
      .walk([&](Operation *nested) {
        return WalkResult(
            failure(nested->getName().getDialectNamespace() == dialect ||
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
  return llvm::writeToOutput(path, [&](raw_ostream &os) -> llvm::Error {
    if (path.ends_with(".mlirbc"))
      return captureErrors(context.get(),
                           [&] { return writeBytecodeToFile(get(), os); });
    get().print(os, OpPrintingFlags().enableDebugInfo());
    return llvm::Error::success();
  });
}

} // namespace mlir::linstock
