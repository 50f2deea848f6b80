// RUN: linstock-opt %s --core-to-tosa-pipeline --split-input-file --verify-diagnostics \
// RUN:   | mlir-opt --split-input-file --tosa-validate=strict-op-spec-alignment | FileCheck %s

// A convolution takes its padding and bias, and the pool that follows needs no transpose.
// CHECK: linstock.tosa_target = "specification_version=1.0 level=8k profiles=pro_fp"
// CHECK-LABEL: func @layers
// CHECK-COUNT-2: tosa.transpose {{.*}}array<i32: 0, 2, 3, 1>
// CHECK: %[[Y:.*]] = tosa.conv2d %{{.*}}, %{{.*}}, %arg2, {{.*}}pad = array<i64: 1, 0, 1, 0>
// CHECK-NEXT: %[[P:.*]] = tosa.max_pool2d %[[Y]]
// CHECK-NEXT: tosa.transpose %[[P]] {perms = array<i32: 0, 3, 1, 2>}
func.func @layers(%x: tensor<1x3x8x8xf32>, %w: tensor<4x3x3x3xf32>, %b: tensor<4xf32>) -> tensor<1x4x2x2xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = core.pad %x low[%c0, %c0, %c1, %c1] high[%c0, %c0, %c1, %c1] with(0.0 : f32) : tensor<1x3x8x8xf32> -> tensor<1x3x10x10xf32>
  %1 = core.convolution %0, %w strides [2, 2] dilations [1, 1] groups 1 : tensor<1x3x10x10xf32>, tensor<4x3x3x3xf32> -> tensor<1x4x4x4xf32>
  %2 = core.broadcast %b dims [1] : tensor<4xf32> -> tensor<1x4x4x4xf32>
  %3 = arith.addf %1, %2 : tensor<1x4x4x4xf32>
  %4 = core.reduce_window %3 maximumf window [2, 2] strides [2, 2] dilations [1, 1] : tensor<1x4x4x4xf32> -> tensor<1x4x2x2xf32>
  return %4 : tensor<1x4x2x2xf32>
}

// -----

// CHECK: extensions = [controlflow]
// CHECK-LABEL: func @regions_are_isolated
// CHECK: tosa.cond_if %{{.*}} (%[[OWN:.*]] = %arg1)
// CHECK: tosa.exp %[[OWN]]
func.func @regions_are_isolated(%flag: tensor<i1>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %holds = tensor.extract %flag[] : tensor<i1>
  %y = scf.if %holds -> tensor<2xf32> {
    %0 = math.exp %x : tensor<2xf32>
    scf.yield %0 : tensor<2xf32>
  } else {
    scf.yield %x : tensor<2xf32>
  }
  return %y : tensor<2xf32>
}

// -----

func.func @float64(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+3 {{TOSA can't express float64}}
  // expected-note @+2 {{narrow-f64}}
  %0 = arith.extf %x : tensor<2xf32> to tensor<2xf64>
  %1 = math.exp %0 : tensor<2xf64>
  %2 = arith.truncf %1 : tensor<2xf64> to tensor<2xf32>
  return %2 : tensor<2xf32>
}
