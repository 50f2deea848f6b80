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
