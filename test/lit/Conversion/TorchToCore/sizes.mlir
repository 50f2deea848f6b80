// RUN: linstock-opt %s --torch-backend-to-core-pipeline | FileCheck %s

// A symbol is measured once. Other sizes are checked against it, and then use it.
// CHECK-LABEL: @shared_symbol
// CHECK: %[[N:.*]] = tensor.dim %arg0
// CHECK: cf.assert {{.*}} "dimension 0 of 'x' must be at least 1" {linstock.error = "value"}
// CHECK: cf.assert {{.*}} "dimension 0 of 'x' must be at most 64"
// CHECK: cf.assert {{.*}} "dimension 0 of argument 1 must match dimension 0 of 'x'"
// CHECK-NOT: cf.assert
// CHECK: %[[Y:.*]] = core.slice %arg1 {{.*}} -> tensor<?xf32>{%[[N]]}
// CHECK-NEXT: arith.mulf %arg0, %[[Y]]
func.func @shared_symbol(%x: !torch.vtensor<[?],f32> {linstock.name = "x"}, %y: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> {
  %n = torch.symbolic_int "n" {min_val = 1, max_val = 64} : !torch.int
  torch.bind_symbolic_shape %x, [%n], affine_map<()[s0] -> (s0)> : !torch.vtensor<[?],f32>
  torch.bind_symbolic_shape %y, [%n], affine_map<()[s0] -> (s0)> : !torch.vtensor<[?],f32>
  %0 = torch.aten.mul.Tensor %x, %y : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32> -> !torch.vtensor<[?],f32>
  return %0 : !torch.vtensor<[?],f32>
}

// What can't be proved equal is checked. A dynamic size never broadcasts.
// CHECK-LABEL: @unrelated_sizes
// CHECK: cf.assert {{.*}} "the sizes of two tensors must match in dimension 0"
// CHECK: arith.mulf
func.func @unrelated_sizes(%x: !torch.vtensor<[?],f32>, %y: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> {
  %0 = torch.aten.mul.Tensor %x, %y : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32> -> !torch.vtensor<[?],f32>
  return %0 : !torch.vtensor<[?],f32>
}

// The inferred size is a polynomial, with no division and no check.
// CHECK-LABEL: @view
// CHECK-NOT: {{div|cf.assert}}
// CHECK: core.reshape %arg0 : tensor<?x?x6xf32> -> tensor<?x3xf32>{%{{.*}}}
func.func @view(%x: !torch.vtensor<[?,?,6],f32>) -> !torch.vtensor<[?,3],f32> {
  %rest = torch.constant.int -1
  %three = torch.constant.int 3
  %size = torch.prim.ListConstruct %rest, %three : (!torch.int, !torch.int) -> !torch.list<int>
  %0 = torch.aten.view %x, %size : !torch.vtensor<[?,?,6],f32>, !torch.list<int> -> !torch.vtensor<[?,3],f32>
  return %0 : !torch.vtensor<[?,3],f32>
}
