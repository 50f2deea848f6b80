#include "Codegen/Hexagon/Passes.h"

#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"

namespace mlir::linstock::codegen {

#define GEN_PASS_DEF_HEXAGONBUFFERIZE
#include "Codegen/Hexagon/Passes.h.inc"

namespace {

struct HexagonBufferize : impl::HexagonBufferizeBase<HexagonBufferize> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.walk([](hexagon::FetchOp) { return WalkResult::interrupt(); })
             .wasInterrupted())
      return markAllAnalysesPreserved();
    bufferization::OneShotBufferizationOptions options;
    options.allowUnknownOps = true;
    options.opFilter.allowDialect<hexagon::HexagonDialect>();
    bufferization::BufferizationState state;
    if (failed(bufferization::runOneShotBufferize(function, options, state)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::linstock::codegen
