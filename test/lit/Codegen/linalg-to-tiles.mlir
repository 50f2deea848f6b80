// RUN: linstock-opt %s --linalg-to-tiles-pipeline=target=x86-64-v3 --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=tile.launch --implicit-check-not=linalg.

// A constant is packed once. What follows a product is done in its kernel, before the store.
// CHECK-LABEL: tile.constants = [dense_resource<weight> : tensor<64x96xf32>]
// CHECK: func.func @linstock_prepare
// CHECK: tile.launch
// CHECK: func.func @linstock_run
// CHECK-NOT: tile.allocate
// CHECK: tile.launch @[[PRODUCT:contraction_[0-9]+]]
// CHECK: func.func private @[[PRODUCT]]
// CHECK-NOT: tile.store
// CHECK: tile.dot "multiply_add"
// CHECK-NOT: tile.store
// CHECK: math.tanh
// CHECK: tile.store
func.func @epilogue(%x: tensor<24x64xf32>) -> tensor<24x96xf32> {
  %w = arith.constant dense_resource<weight> : tensor<64x96xf32>
  %zeros = arith.constant dense<0.0> : tensor<24x96xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<24x64xf32>, tensor<64x96xf32>)
      outs(%zeros : tensor<24x96xf32>) -> tensor<24x96xf32>
  %1 = linalg.tanh ins(%0 : tensor<24x96xf32>) outs(%zeros : tensor<24x96xf32>) -> tensor<24x96xf32>
  return %1 : tensor<24x96xf32>
}

// -----

// An input is packed at each call, into the arena.
// CHECK-LABEL: tile.constants = [], tile.weight_bytes = 0
// CHECK: func.func @linstock_run(%{{.*}}: !llvm.ptr, %[[X:.*]]: !llvm.ptr, %[[W:.*]]: !llvm.ptr)
// CHECK: %[[PACKED:.*]] = tile.allocate
// CHECK: tile.launch @elementwise_{{.*}}(%[[W]], %[[PACKED]] :
// CHECK: tile.launch @contraction_{{.*}}({{.*}}%[[X]], %[[PACKED]]
func.func @inputs(%x: tensor<256x256xf32>, %w: tensor<256x384xf32>) -> tensor<256x384xf32> {
  %zeros = arith.constant dense<0.0> : tensor<256x384xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<256x256xf32>, tensor<256x384xf32>)
      outs(%zeros : tensor<256x384xf32>) -> tensor<256x384xf32>
  return %0 : tensor<256x384xf32>
}

// -----

// Layers that differ only in their weights share their kernels.
// CHECK-LABEL: tile.constants = [dense_resource<first>
// CHECK: func.func @linstock_prepare
// CHECK: tile.launch @[[PACK:[a-z_0-9]+]] grid
// CHECK: tile.launch @[[PACK]] grid
// CHECK: func.func @linstock_run
// CHECK: tile.launch @[[LAYER:[a-z_0-9]+]] grid
// CHECK: tile.launch @[[LAYER]] grid
// CHECK: func.func private @[[LAYER]](
// CHECK-NOT: func.func private
!matrix = tensor<64x64xf32>
func.func @layers(%x: !matrix) -> !matrix {
  %first = arith.constant dense_resource<first> : !matrix
  %second = arith.constant dense_resource<second> : !matrix
  %zeros = arith.constant dense<0.0> : !matrix
  %0 = linalg.matmul ins(%x, %first : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %1 = linalg.matmul ins(%0, %second : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  return %1 : !matrix
}

// -----

// A softmax is one kernel, which keeps what passes between its steps in scratch memory.
// CHECK-LABEL: tile.constants = [], tile.weight_bytes = 0
// CHECK: func.func @linstock_run
// CHECK-NOT: tile.allocate
// CHECK: tile.launch @[[SOFTMAX:fused_reduction_[0-9]+]] grid %{{.*}} scratch %c{{[1-9]}}
// CHECK: func.func private @[[SOFTMAX]]
// CHECK: tile.reduce <maximumf>
// CHECK: math.exp
// CHECK: tile.reduce <add>
// CHECK: arith.divf
!matrix = tensor<64x200xf32>
!column = tensor<64xf32>
func.func @softmax(%x: !matrix) -> !matrix {
  %empty = tensor.empty() : !matrix
  %lowest = arith.constant dense<0xFF800000> : !column
  %zeros = arith.constant dense<0.0> : !column
  %max = linalg.reduce { arith.maximumf } ins(%x : !matrix) outs(%lowest : !column) dimensions = [1]
  %maxes = linalg.broadcast ins(%max : !column) outs(%empty : !matrix) dimensions = [1]
  %shifted = linalg.sub ins(%x, %maxes : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  %exp = linalg.exp ins(%shifted : !matrix) outs(%empty : !matrix) -> !matrix
  %sum = linalg.reduce { arith.addf } ins(%exp : !matrix) outs(%zeros : !column) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : !column) outs(%empty : !matrix) dimensions = [1]
  %0 = linalg.div ins(%exp, %sums : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  return %0 : !matrix
}
