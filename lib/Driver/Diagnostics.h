#ifndef LINSTOCK_DRIVER_DIAGNOSTICS_H
#define LINSTOCK_DRIVER_DIAGNOSTICS_H

#include "mlir/IR/Location.h"
#include "llvm/Support/Error.h"

namespace mlir::linstock {

/// The lines of source in a location, innermost call first.
SmallVector<FileLineColLoc> getCallStack(Location loc);

/// Where an op came from: a line of a file, or a node of an ONNX graph. Empty
/// if that is not known.
std::string describeOrigin(Location loc);

/// Runs `action`. If it fails, the error shows what it reported:
///
///     model.py:12: cannot compile aten.sort: Linstock has no rule for it
///         values, order = torch.sort(scores)
///       called from model.py:30
///     note: write it with other operators
llvm::Error captureErrors(MLIRContext *context,
                          function_ref<LogicalResult()> action);

} // namespace mlir::linstock

#endif // LINSTOCK_DRIVER_DIAGNOSTICS_H
