// RUN: linstock-opt %s --split-input-file --convert-torch-onnx-to-torch --verify-diagnostics

func.func @unknown(%x: !torch.vtensor<[3],f32>) -> !torch.vtensor attributes {torch.onnx_meta.opset_version = 17 : si64} {
  // expected-error @+1 {{cannot compile onnx.First: Linstock has no rule for it}}
  %0 = torch.operator "onnx.First"(%x) : (!torch.vtensor<[3],f32>) -> !torch.vtensor
  // expected-error @+1 {{cannot compile onnx.Second: Linstock has no rule for it}}
  %1 = torch.operator "onnx.Second"(%0) : (!torch.vtensor) -> !torch.vtensor
  return %1 : !torch.vtensor
}

// -----

func.func @newer(%x: !torch.vtensor<[3],f32>) -> !torch.vtensor attributes {torch.onnx_meta.opset_version = 99 : si64} {
  // expected-error @+2 {{cannot compile onnx.Relu: it is of opset 99}}
  // expected-note @+1 {{Linstock knows opsets 7 to}}
  %0 = torch.operator "onnx.Relu"(%x) : (!torch.vtensor<[3],f32>) -> !torch.vtensor
  return %0 : !torch.vtensor
}

// -----

func.func @attribute(%x: !torch.vtensor<[3],f32>) -> !torch.vtensor attributes {torch.onnx_meta.opset_version = 17 : si64} {
  // expected-error @+1 {{its attribute 'axis' is of the wrong type}}
  %0 = torch.operator "onnx.Softmax"(%x) {torch.onnx.axis = "last"} : (!torch.vtensor<[3],f32>) -> !torch.vtensor
  return %0 : !torch.vtensor
}

// -----

func.func @types(%x: !torch.vtensor<[3],f32>, %y: !torch.vtensor<[3],si64>) -> !torch.vtensor attributes {torch.onnx_meta.opset_version = 17 : si64} {
  // expected-error @+1 {{its inputs must have one type, but are float32 and int64}}
  %0 = torch.operator "onnx.Add"(%x, %y) : (!torch.vtensor<[3],f32>, !torch.vtensor<[3],si64>) -> !torch.vtensor
  return %0 : !torch.vtensor
}
