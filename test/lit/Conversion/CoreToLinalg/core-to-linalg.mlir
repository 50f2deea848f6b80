// RUN: linstock-opt %s --core-to-linalg-on-tensors-pipeline | mlir-opt --mlir-print-local-scope | FileCheck %s

// Sizes are handed on, and a constant operand moves into the body.
// CHECK-LABEL: @elementwise
// CHECK-NOT: {{tensor.dim|linalg.fill}}
// CHECK: tensor.empty(%arg1) : tensor<?x3xf32>
// CHECK: affine_map<(d0, d1) -> (0, d1)>
// CHECK: %[[TWO:.*]] = arith.constant 2.0{{.*}} : f32
// CHECK-NOT: tensor.dim
// CHECK: arith.mulf %in, %[[TWO]] : f32
func.func @elementwise(%x: tensor<1x3xf32>, %n: index) -> tensor<?x3xf32> {
  %two = arith.constant dense<2.0> : tensor<f32>
  %0 = core.broadcast %x dims [0, 1] : tensor<1x3xf32> -> tensor<?x3xf32>{%n}
  %1 = core.broadcast %two dims [] : tensor<f32> -> tensor<?x3xf32>{%n}
  %2 = arith.mulf %0, %1 : tensor<?x3xf32>
  return %2 : tensor<?x3xf32>
}

// CHECK-LABEL: @reshape_touches_only_what_changes
// CHECK-NEXT: tensor.collapse_shape %arg0 {{\[}}[0], [1, 2], [3]]
// CHECK-NEXT: tensor.expand_shape {{.*}} {{\[}}[0], [1, 2], [3]] output_shape [2, %arg1, 2, 5]
func.func @reshape_touches_only_what_changes(%x: tensor<2x4x?x5xf32>, %n: index) -> tensor<2x?x2x5xf32> {
  %0 = core.reshape %x : tensor<2x4x?x5xf32> -> tensor<2x?x2x5xf32>{%n}
  return %0 : tensor<2x?x2x5xf32>
}

// CHECK-LABEL: @contract
// CHECK: linalg.fill
// CHECK-NEXT: (d0, d2)>, {{.*}} (d2, d1)>, {{.*}} (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]
// CHECK: %[[PRODUCT:.*]] = arith.mulf
// CHECK-NEXT: arith.addf %out, %[[PRODUCT]]
func.func @contract(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) -> tensor<2x4xf32> {
  %0 = core.contract %a [0, 2], %b [2, 1] : tensor<2x3xf32>, tensor<3x4xf32> -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// CHECK-LABEL: @grouped_convolution
// CHECK: into tensor<1x2x2x9xf32>
// CHECK: into tensor<2x3x2x3xf32>
// CHECK: (d0, d1, d4, d3 * 2 + d5 * 3)>, {{.*}} (d1, d2, d4, d5)>, {{.*}} (d0, d1, d2, d3)>]
// CHECK: tensor.collapse_shape {{.*}} into tensor<1x6x2xf32>
func.func @grouped_convolution(%x: tensor<1x4x9xf32>, %w: tensor<6x2x3xf32>) -> tensor<1x6x2xf32> {
  %0 = core.convolution %x, %w strides [2] dilations [3] groups 2 : tensor<1x4x9xf32>, tensor<6x2x3xf32> -> tensor<1x6x2xf32>
  return %0 : tensor<1x6x2xf32>
}

// CHECK-LABEL: @max_pool
// CHECK: arith.constant 0xFF800000 : f32
// CHECK: (d0, d1 * 2 + d2)>
// CHECK: arith.maximumf
func.func @max_pool(%x: tensor<2x7xf32>) -> tensor<2x3xf32> {
  %0 = core.reduce_window %x maximumf window [3] strides [2] dilations [1] : tensor<2x7xf32> -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: @gather
// CHECK: %[[ROW:.*]] = linalg.index 0
// CHECK-NEXT: %[[COLUMN:.*]] = arith.index_cast %in
// CHECK-NEXT: tensor.extract %arg0[%[[ROW]], %[[COLUMN]]]
func.func @gather(%x: tensor<2x7xf32>, %i: tensor<4x5xi64>) -> tensor<2x4x5xf32> {
  %0 = core.gather %x at [%i : tensor<4x5xi64>] dim 1 : tensor<2x7xf32> -> tensor<2x4x5xf32>
  return %0 : tensor<2x4x5xf32>
}

// CHECK-LABEL: @assert
// CHECK: arith.andi
// CHECK: %[[ALL:.*]] = tensor.extract
// CHECK-NEXT: cf.assert %[[ALL]], "too far" {linstock.error = "index"}
func.func @assert(%inside: tensor<4xi1>) {
  core.assert %inside else "index", "too far" : tensor<4xi1>
  return
}

// An index that only counts becomes the loop's own counter.
// CHECK-LABEL: @scatter
// CHECK: scf.for %[[ROW:[^ ]*]] =
// CHECK-NEXT: scf.for {{.*}} iter_args(%[[T:[^ ]*]] =
// CHECK: %[[COLUMN:.*]] = arith.index_cast
// CHECK: tensor.extract %[[T]][%[[ROW]], %[[COLUMN]]]
// CHECK-NEXT: %[[SUM:.*]] = arith.addf
// CHECK-NEXT: tensor.insert %[[SUM]] into %[[T]][%[[ROW]], %[[COLUMN]]]
func.func @scatter(%x: tensor<2x7xf32>, %i: tensor<2x5xi64>, %u: tensor<2x5xf32>) -> tensor<2x7xf32> {
  %0 = core.iota : tensor<2xi64>
  %1 = core.broadcast %0 dims [0] : tensor<2xi64> -> tensor<2x5xi64>
  %2 = core.scatter %x at [%1, %i : tensor<2x5xi64>, tensor<2x5xi64>] dim 0 addf (%u : tensor<2x5xf32>) : tensor<2x7xf32> -> tensor<2x7xf32>
  return %2 : tensor<2x7xf32>
}

// CHECK-LABEL: @scan
// CHECK: scf.for %[[I:[^ ]*]] = %c1 to %c7 {{.*}} iter_args(%[[T:[^ ]*]] = %arg0)
// CHECK-NEXT: %[[BEFORE:.*]] = arith.subi %[[I]], %c1
// CHECK-NEXT: tensor.extract %[[T]][%[[BEFORE]]]
// CHECK: tensor.insert {{.*}} into %[[T]][%[[I]]]
func.func @scan(%x: tensor<7xf32>) -> tensor<7xf32> {
  %0 = core.scan %x addf dim 0 : tensor<7xf32> -> tensor<7xf32>
  return %0 : tensor<7xf32>
}
