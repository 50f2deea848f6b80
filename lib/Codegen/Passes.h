#ifndef LINSTOCK_CODEGEN_PASSES_H
#define LINSTOCK_CODEGEN_PASSES_H

#include "Dialect/Hexagon/HexagonOps.h"
#include "Dialect/Tile/TileOps.h"
#include "Support/Target.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::linstock::codegen {

#define GEN_PASS_DECL
#include "Codegen/Passes.h.inc"

/// What `--print-nests` does. `last` is a stage, or empty for all of them.
LogicalResult printNests(ModuleOp module, const LinalgToTilesOptions &options,
                         raw_ostream &os, StringRef last = "");

/// Tile kernels, wherever they came from, to the LLVM dialect.
void buildTilesToLLVM(OpPassManager &passes, StringRef target);

void registerPassesAndPipelines();

/// For passes: looks a target up, and reports at `op` if there is none.
std::optional<Target> findTarget(Operation *op, StringRef name);

/// Calls one of the runtime's services. `member` is its offset in the host's
/// form of the struct that `call` points to.
LLVM::CallOp callService(ImplicitLocOpBuilder &builder, Value call,
                         size_t member, Type result, ValueRange operands);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_PASSES_H
