#ifndef LINSTOCK_CONVERSION_ONNXTOTORCH_PASSES_H
#define LINSTOCK_CONVERSION_ONNXTOTORCH_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::linstock::onnx {

#define GEN_PASS_DECL
#include "Conversion/OnnxToTorch/Passes.h.inc"

/// The versions of the default domain that the rules know.
constexpr int64_t kOldestOpset = 7, kNewestOpset = 29;

/// The operators that have a rule: "Add", "com.microsoft.FastGelu".
std::vector<std::string> getOperatorNames();

} // namespace mlir::linstock::onnx

#endif // LINSTOCK_CONVERSION_ONNXTOTORCH_PASSES_H
