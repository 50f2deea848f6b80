// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3 after=winograd' -o /dev/null \
// RUN:   | FileCheck %s
// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3 after=winograd winograd=false' -o /dev/null \
// RUN:   | FileCheck %s --check-prefixes=DIRECT
// RUN: linstock-opt %s --split-input-file --print-nests='target=hexagon-v73 after=winograd' -o /dev/null \
// RUN:   | FileCheck %s --check-prefixes=DIRECT

// DIRECT-NOT: if NaN

// Patches of 4 x 4 make 36 products. The direct nest runs only if one of those is not finite.
// CHECK-LABEL: buffer arg0: f32[1, 64, 58, 58]
// CHECK:      nest for i0 < 36, i1 < 14, i2 < 14, i3 < 64
// CHECK-NEXT:   acc0 = 0
// CHECK-NEXT:   for k0 < 64
// CHECK:      if NaN
// CHECK:        nest for i0 < 64, i1 < 56, i2 < 56, overwrites
// CHECK:          for k0 < 64, k1 < 3, k2 < 3
// CHECK:      resume:
func.func @wide(%x: tensor<1x64x58x58xf32>) -> tensor<1x64x56x56xf32> {
  %w = arith.constant dense_resource<weight> : tensor<64x64x3x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x64x56x56xf32>
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x64x58x58xf32>, tensor<64x64x3x3xf32>)
      outs(%zeros : tensor<1x64x56x56xf32>) -> tensor<1x64x56x56xf32>
  return %0 : tensor<1x64x56x56xf32>
}

// -----

// With three channels, the transforms would cost more than they save.
// CHECK-LABEL: buffer arg0: f32[1, 3, 58, 58]
// CHECK-NOT: if NaN
func.func @narrow(%x: tensor<1x3x58x58xf32>) -> tensor<1x16x56x56xf32> {
  %w = arith.constant dense_resource<weight> : tensor<16x3x3x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x16x56x56xf32>
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x3x58x58xf32>, tensor<16x3x3x3xf32>)
      outs(%zeros : tensor<1x16x56x56xf32>) -> tensor<1x16x56x56xf32>
  return %0 : tensor<1x16x56x56xf32>
}
