#include "Codegen/Emit/ProgramEmitter.h"
#include "Codegen/Nest/Stages.h"
#include "Codegen/Passes.h"
#include "Dialect/Hexagon/HexagonOps.h"

namespace mlir::linstock::codegen {

#define GEN_PASS_DEF_LINALGTOTILES
#include "Codegen/Passes.h.inc"

FailureOr<func::FuncOp> findEntry(ModuleOp module) {
  auto entries = llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                        [](auto f) { return f.isPublic(); });
  if (entries.size() != 1)
    return emitError(module.getLoc(), "expected one public function, found ")
           << entries.size();
  func::FuncOp entry = entries.front();
  if (!entry.getBody().hasOneBlock())
    return emitError(entry.getLoc(), "the entry function must have one block");
  for (Type type : llvm::concat<const Type>(entry.getArgumentTypes(),
                                            entry.getResultTypes()))
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        !tensor || !tensor.getElementType().isSignlessIntOrIndexOrFloat())
      return emitError(entry.getLoc(), "the entry function must take and "
                                       "return ranked tensors of numbers, not ")
             << type;
  for (auto [position, type] : llvm::enumerate(entry.getResultTypes())) {
    auto updated =
        entry.getResultAttrOfType<IntegerAttr>(position, "linstock.updates");
    if (updated && (updated.getValue().uge(entry.getNumArguments()) ||
                    entry.getArgumentTypes()[updated.getInt()] != type))
      return emitError(entry.getLoc(), "result ")
             << position << " updates no argument of its type";
  }
  return entry;
}

namespace {
struct LinalgToTiles : impl::LinalgToTilesBase<LinalgToTiles> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<Target> target = findTarget(module, targetName);
    FailureOr<func::FuncOp> entry = findEntry(module);
    Program program;
    if (!target || failed(entry) || failed(trace(*entry, program)))
      return signalPassFailure();
    module.getBody()->clear();

    inlineFormulas(program);
    hoistConstants(program);
    elideCopies(program);
    multiplyBytes(program, *target);
    fuse(program);
    // Winograd's algorithm needs NaNs, to see when an input was not finite and
    // the direct one has to run. Hexagon's floats have none.
    if (winograd && !target->isHexagon())
      applyWinograd(program, *target);
    splitReductions(program);
    schedule(program, *target);
    ownWeights(program);
    emitProgram(module, program, formKernels(program, *target), *target);
  }
};
} // namespace

} // namespace mlir::linstock::codegen
