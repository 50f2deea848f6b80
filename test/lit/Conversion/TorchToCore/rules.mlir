// RUN: linstock-opt %s --torch-backend-to-core-pipeline | FileCheck %s

// CHECK-LABEL: @promotion_is_explicit
// CHECK-SAME: tensor<3xi8> {linstock.dtype = "uint8"}
// CHECK: arith.uitofp %arg0 : tensor<3xi8> to tensor<3xf32>
// CHECK: core.broadcast {{.*}} dims [1] : tensor<3xf32> -> tensor<2x3xf32>
// CHECK: arith.mulf {{.*}} : tensor<2x3xf32>
// CHECK: arith.truncf {{.*}} to tensor<2x3xbf16>
func.func @promotion_is_explicit(%x: !torch.vtensor<[3],ui8>, %y: !torch.vtensor<[2,3],bf16>) -> !torch.vtensor<[2,3],bf16> {
  %0 = torch.aten.mul.Tensor %x, %y : !torch.vtensor<[3],ui8>, !torch.vtensor<[2,3],bf16> -> !torch.vtensor<[2,3],bf16>
  return %0 : !torch.vtensor<[2,3],bf16>
}

// CHECK-LABEL: @linear_neither_reshapes_nor_broadcasts
// CHECK-NEXT: %[[W:.*]] = core.transpose %arg1 dims [1, 0]
// CHECK-NEXT: core.contract %arg0 [0, 1, 3], %[[W]] [3, 2]
// CHECK-NEXT: return
func.func @linear_neither_reshapes_nor_broadcasts(%x: !torch.vtensor<[2,5,3],f32>, %w: !torch.vtensor<[4,3],f32>) -> !torch.vtensor<[2,5,4],f32> {
  %none = torch.constant.none
  %0 = torch.aten.linear %x, %w, %none : !torch.vtensor<[2,5,3],f32>, !torch.vtensor<[4,3],f32>, !torch.none -> !torch.vtensor<[2,5,4],f32>
  return %0 : !torch.vtensor<[2,5,4],f32>
}

// CHECK-LABEL: @an_index_is_checked_and_made_safe
// CHECK: core.assert %[[INSIDE:.*]] else "index", "index out of range"
// CHECK: %[[SAFE:.*]] = arith.select %[[INSIDE]], %arg1
// CHECK: core.gather %arg0 at[%[[SAFE]] : tensor<5xi64>] dim 0
func.func @an_index_is_checked_and_made_safe(%x: !torch.vtensor<[9,3],f32>, %i: !torch.vtensor<[5],si64>) -> !torch.vtensor<[5,3],f32> {
  %dim = torch.constant.int 0
  %0 = torch.aten.index_select %x, %dim, %i : !torch.vtensor<[9,3],f32>, !torch.int, !torch.vtensor<[5],si64> -> !torch.vtensor<[5,3],f32>
  return %0 : !torch.vtensor<[5,3],f32>
}

// CHECK-LABEL: @a_range_that_fits_is_not_checked
// CHECK-NEXT: core.iota
// CHECK-NEXT: core.gather
func.func @a_range_that_fits_is_not_checked(%x: !torch.vtensor<[9,3],f32>) -> !torch.vtensor<[5,3],f32> {
  %dim = torch.constant.int 0
  %end = torch.constant.int 5
  %none = torch.constant.none
  %i = torch.aten.arange %end, %none, %none, %none, %none : !torch.int, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor<[5],si64>
  %0 = torch.aten.index_select %x, %dim, %i : !torch.vtensor<[9,3],f32>, !torch.int, !torch.vtensor<[5],si64> -> !torch.vtensor<[5,3],f32>
  return %0 : !torch.vtensor<[5,3],f32>
}
