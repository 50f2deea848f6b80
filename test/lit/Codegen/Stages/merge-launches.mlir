// RUN: linstock-opt %s --split-input-file --print-nests=target=x86-64-v3 -o /dev/null | FileCheck %s

// CHECK-LABEL: buffer arg0: f32[1, 64]
// CHECK: and kernel
func.func @one_input(%x: tensor<1x64xf32>, %y: tensor<1x64xf32>) -> (tensor<1x32xf32>, tensor<1x48xf32>) {
  %a = arith.constant dense_resource<a> : tensor<64x32xf32>
  %b = arith.constant dense_resource<b> : tensor<64x48xf32>
  %narrow = arith.constant dense<0.0> : tensor<1x32xf32>
  %wide = arith.constant dense<0.0> : tensor<1x48xf32>
  %0 = linalg.matmul ins(%x, %a : tensor<1x64xf32>, tensor<64x32xf32>)
      outs(%narrow : tensor<1x32xf32>) -> tensor<1x32xf32>
  %1 = linalg.matmul ins(%x, %b : tensor<1x64xf32>, tensor<64x48xf32>)
      outs(%wide : tensor<1x48xf32>) -> tensor<1x48xf32>
  return %0, %1 : tensor<1x32xf32>, tensor<1x48xf32>
}

// -----

// CHECK-LABEL: buffer arg0: f32[2, 64]
// CHECK-NOT: and kernel
func.func @two_inputs(%x: tensor<2x64xf32>, %y: tensor<2x64xf32>) -> (tensor<2x32xf32>, tensor<2x48xf32>) {
  %a = arith.constant dense_resource<a> : tensor<64x32xf32>
  %b = arith.constant dense_resource<b> : tensor<64x48xf32>
  %narrow = arith.constant dense<0.0> : tensor<2x32xf32>
  %wide = arith.constant dense<0.0> : tensor<2x48xf32>
  %0 = linalg.matmul ins(%x, %a : tensor<2x64xf32>, tensor<64x32xf32>)
      outs(%narrow : tensor<2x32xf32>) -> tensor<2x32xf32>
  %1 = linalg.matmul ins(%y, %b : tensor<2x64xf32>, tensor<64x48xf32>)
      outs(%wide : tensor<2x48xf32>) -> tensor<2x48xf32>
  return %0, %1 : tensor<2x32xf32>, tensor<2x48xf32>
}

// -----

// CHECK-LABEL: buffer arg0: f32[512, 64]
// CHECK-NOT: and kernel
func.func @many_rows(%x: tensor<512x64xf32>, %y: tensor<512x64xf32>) -> (tensor<512x32xf32>, tensor<512x48xf32>) {
  %a = arith.constant dense_resource<a> : tensor<64x32xf32>
  %b = arith.constant dense_resource<b> : tensor<64x48xf32>
  %narrow = arith.constant dense<0.0> : tensor<512x32xf32>
  %wide = arith.constant dense<0.0> : tensor<512x48xf32>
  %0 = linalg.matmul ins(%x, %a : tensor<512x64xf32>, tensor<64x32xf32>)
      outs(%narrow : tensor<512x32xf32>) -> tensor<512x32xf32>
  %1 = linalg.matmul ins(%x, %b : tensor<512x64xf32>, tensor<64x48xf32>)
      outs(%wide : tensor<512x48xf32>) -> tensor<512x48xf32>
  return %0, %1 : tensor<512x32xf32>, tensor<512x48xf32>
}
