#ifndef LINSTOCK_CONVERSION_ONNXTOTORCH_PASSES_TD
#define LINSTOCK_CONVERSION_ONNXTOTORCH_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTorchOnnxToTorch : Pass<"convert-torch-onnx-to-torch", "func::FuncOp"> {
  let summary = "Rewrite ONNX's operators as PyTorch's";
  let description = [{
    It converts each function that has `torch.onnx_meta.opset_version`. Every
    type is inferred again, and arithmetic on shapes becomes arithmetic on
    `!torch.int`s. If a rule needs the value of an argument that has a
    `linstock.example`, it takes that value, and each call checks it.
  }];
}

#endif // LINSTOCK_CONVERSION_ONNXTOTORCH_PASSES_TD
