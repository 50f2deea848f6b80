// RUN: linstock-opt %s --split-input-file --convert-torch-onnx-to-torch --canonicalize | FileCheck %s
// RUN: linstock-opt %s --split-input-file --torch-onnx-to-torch-backend-pipeline --torch-backend-to-linalg-on-tensors-backend-pipeline -o /dev/null

// Arithmetic on shapes leaves only integers.

// CHECK-LABEL: @shapes
// CHECK-SAME: -> !torch.vtensor<[?,2,3],f32> {
// CHECK-NOT: si64
// CHECK: %[[ROWS:.*]] = torch.aten.size.int %arg0
// CHECK-NEXT: %[[SIZES:.*]] = torch.prim.ListConstruct %[[ROWS]], %int2, %int-1
// CHECK-NEXT: torch.aten.view %arg0, %[[SIZES]]
func.func @shapes(%x: !torch.vtensor<[?,6],f32>) -> !torch.vtensor attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %rows = torch.operator "onnx.Shape"(%x) {torch.onnx.end = 1 : si64} : (!torch.vtensor<[?,6],f32>) -> !torch.vtensor
  %rest = torch.operator "onnx.Constant"() {torch.onnx.value_ints = [2 : si64, -1 : si64]} : () -> !torch.vtensor
  %shape = torch.operator "onnx.Concat"(%rows, %rest) {torch.onnx.axis = 0 : si64} : (!torch.vtensor, !torch.vtensor) -> !torch.vtensor
  %y = torch.operator "onnx.Reshape"(%x, %shape) : (!torch.vtensor<[?,6],f32>, !torch.vtensor) -> !torch.vtensor
  return %y : !torch.vtensor
}

// -----

// The first region is the "else_branch". PyTorch's ops may stand among the nodes.

// CHECK-LABEL: @branch
// CHECK: torch.prim.If
// CHECK-NEXT: torch.aten.relu
// CHECK: } else {
// CHECK-NEXT: torch.aten.neg
func.func @branch(%x: !torch.vtensor<[3],f32>, %c: !torch.vtensor<[],i1>) -> !torch.vtensor<[3],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[3],f32> {
    %none = torch.constant.none
    %0 = torch.operator "onnx.Neg"(%x) : (!torch.vtensor<[3],f32>) -> !torch.vtensor<[3],f32>
    torch.operator_terminator %0 : !torch.vtensor<[3],f32>
  }, {
    %0 = torch.aten.relu %x : !torch.vtensor<[3],f32> -> !torch.vtensor<[3],f32>
    torch.operator_terminator %0 : !torch.vtensor<[3],f32>
  }
  return %y : !torch.vtensor<[3],f32>
}

// -----

// A shape may be in a resource, which begins with its alignment.

// CHECK-LABEL: @resource
// CHECK-SAME: -> !torch.vtensor<[3,2],f32> {
func.func @resource(%x: !torch.vtensor<[6],f32>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %shape = torch.operator "onnx.Constant"() {torch.onnx.value = dense_resource<shape> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %y = torch.operator "onnx.Reshape"(%x, %shape) : (!torch.vtensor<[6],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32>
  return %y : !torch.vtensor<[?,?],f32>
}

{-#
  dialect_resources: { builtin: { shape: "0x0800000003000000000000000200000000000000" } }
#-}
