#ifndef LINSTOCK_CODEGEN_NEST_PIPELINE_H
#define LINSTOCK_CODEGEN_NEST_PIPELINE_H

#include "Codegen/Nest/Stages.h"

namespace mlir::linstock::codegen {

struct StageOptions {
  Target target;
  bool winograd = true;
  std::optional<WeightFormat> quantize = std::nullopt;
};

/// Traces `entries` into `program`, and runs the stages, verifying after each.
/// Stops after the one named `last`, if that is not empty.
LogicalResult runStages(ArrayRef<func::FuncOp> entries,
                        const StageOptions &options, Program &program,
                        StringRef last = "");

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_PIPELINE_H
