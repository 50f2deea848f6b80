#ifndef LINSTOCK_CODEGEN_NEST_PIPELINE_H
#define LINSTOCK_CODEGEN_NEST_PIPELINE_H

#include "Codegen/Nest/Program.h"
#include "Support/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::linstock::codegen {

struct StageOptions {
  Target target;
  bool winograd = true;
};

/// Traces `function` into `program`, and runs the stages, verifying after each.
/// Stops after the one named `last`, if that is not empty.
LogicalResult runStages(func::FuncOp function, const StageOptions &options,
                        Program &program, StringRef last = "");

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_PIPELINE_H
