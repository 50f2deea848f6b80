// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3 after=split-reductions' -o /dev/null \
// RUN:   | FileCheck %s

// CHECK-LABEL: buffer arg0: f32[65536]
// CHECK:      nest for i0 < 16
// CHECK:        for k0 < 4096
// CHECK-NEXT:     acc0 = addf(acc0, arg0[4096*i0 + k0])
// CHECK:        for k0 < 16
// CHECK-NEXT:     acc0 = addf(acc0, tmp0[k0])
func.func @long(%x: tensor<65536xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<65536xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %0 : tensor<f32>
}

// -----

// CHECK-LABEL: buffer arg0: f32[8192]
// CHECK:     for k0 < 8192
// CHECK-NOT: nest
func.func @short(%x: tensor<8192xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<8192xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %0 : tensor<f32>
}

// -----

// A product's blocks are a parallel loop, and divide its length.
// CHECK-LABEL: buffer arg0: f32[8, 25000]
// CHECK:      nest for i0 < 8, i1 < 8, i2 < 16
// CHECK:        for k0 < 3125
// CHECK:      nest for i0 < 8, i1 < 16
// CHECK:        for k0 < 8
func.func @product(%x: tensor<8x25000xf32>) -> tensor<8x16xf32> {
  %w = arith.constant dense_resource<weight> : tensor<25000x16xf32>
  %zeros = arith.constant dense<0.0> : tensor<8x16xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<8x25000xf32>, tensor<25000x16xf32>)
      outs(%zeros : tensor<8x16xf32>) -> tensor<8x16xf32>
  return %0 : tensor<8x16xf32>
}
