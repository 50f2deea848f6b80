#include "Codegen/Emit/ProgramEmitter.h"
#include "Codegen/Entries.h"
#include "Codegen/Nest/Pipeline.h"
#include "Codegen/Nest/Printer.h"
#include "Codegen/Passes.h"

#include "llvm/ADT/StringSwitch.h"

namespace mlir::linstock::codegen {

#define GEN_PASS_DEF_LINALGTOTILES
#define GEN_PASS_DEF_PRINTNESTS
#include "Codegen/Passes.h.inc"

/// Runs the stages up to `last`, and returns the target that they were for.
static std::optional<Target> buildProgram(ModuleOp module,
                                          const LinalgToTilesOptions &options,
                                          Program &program,
                                          StringRef last = "") {
  auto format =
      llvm::StringSwitch<std::optional<WeightFormat>>(options.quantize)
          .Case("f16", WeightFormat::F16)
          .Case("bf16", WeightFormat::BF16)
          .Case("int8", WeightFormat::Int8)
          .Case("int4", WeightFormat::Int4)
          .Default(std::nullopt);
  if (!format && !options.quantize.empty()) {
    emitError(module.getLoc(), "unknown format '")
        << options.quantize << "': choose f16, bf16, int8 or int4";
    return std::nullopt;
  }
  std::optional<Target> target = findTarget(module, options.targetName);
  SmallVector<func::FuncOp> entries = findEntries(module);
  if (!target || entries.empty() ||
      failed(runStages(entries, {*target, options.winograd, format}, program,
                       last)))
    return std::nullopt;
  return target;
}

LogicalResult printNests(ModuleOp module, const LinalgToTilesOptions &options,
                         raw_ostream &os, StringRef last) {
  // Tracing rewrites control flow.
  OwningOpRef<ModuleOp> copy = module.clone();
  Program program;
  if (!buildProgram(*copy, options, program, last))
    return failure();
  print(program, os);
  return success();
}

namespace {
struct LinalgToTiles : impl::LinalgToTilesBase<LinalgToTiles> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Program program;
    std::optional<Target> target =
        buildProgram(module, {targetName, winograd, quantize}, program);
    if (!target)
      return signalPassFailure();
    module.getBody()->clear();
    emitProgram(module, program, *target);
  }
};

struct PrintNests : impl::PrintNestsBase<PrintNests> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(printNests(getOperation(), {targetName, winograd, quantize},
                          llvm::outs(), after)))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace

} // namespace mlir::linstock::codegen
