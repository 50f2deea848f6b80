// RUN: linstock-opt %s --one-shot-bufferize="bufferize-function-boundaries allow-unknown-ops" | FileCheck %s

// Upstream's pass takes blocked tensors beside builtin ones, and across calls.

// CHECK-LABEL: func private @fetch(
// CHECK-SAME:    -> !hexagon.vtcm<2 x f32>
// CHECK:         %[[BUFFER:.*]] = hexagon.alloc : !hexagon.vtcm<2 x f32>
// CHECK:         hexagon.copy {{.*}} to %[[BUFFER]]
// CHECK:         return %[[BUFFER]]
func.func private @fetch(%weights: !llvm.ptr, %first: index) -> !hexagon.blocked<2 x f32> {
  %count = arith.constant 64 : index
  %panel = hexagon.fetch %weights[%first], %count : !hexagon.blocked<2 x f32>
  return %panel : !hexagon.blocked<2 x f32>
}

// CHECK-LABEL: func private @use(
// CHECK-SAME:    %[[PANEL:.*]]: !hexagon.vtcm<2 x f32>, %[[OUT:.*]]: memref<4xf32
// CHECK:         %[[ADDRESS:.*]] = hexagon.address %[[PANEL]]
// CHECK:         tile.load %[[ADDRESS]]
// CHECK:         memref.store {{.*}}, %[[OUT]]
func.func private @use(%panel: !hexagon.blocked<2 x f32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %lanes = tile.iota 0 : tensor<32xindex>
  %row = hexagon.read %panel[%lanes] : !hexagon.blocked<2 x f32> -> tensor<32xf32>
  %first = tensor.extract %row[%c0] : tensor<32xf32>
  %new = tensor.insert %first into %out[%c0] : tensor<4xf32>
  return %new : tensor<4xf32>
}

// The builtin tensor is written twice, so it is copied. The blocked one is only read.
// CHECK-LABEL: func @main(
// CHECK:         %[[PANEL:.*]] = call @fetch
// CHECK-NOT:     hexagon.copy
// CHECK:         memref.copy
// CHECK:         call @use(%[[PANEL]],
// CHECK:         call @use(%[[PANEL]],
func.func @main(%weights: !llvm.ptr, %first: index, %out: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %panel = call @fetch(%weights, %first) : (!llvm.ptr, index) -> !hexagon.blocked<2 x f32>
  %a = call @use(%panel, %out) : (!hexagon.blocked<2 x f32>, tensor<4xf32>) -> tensor<4xf32>
  %b = call @use(%panel, %out) : (!hexagon.blocked<2 x f32>, tensor<4xf32>) -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}
