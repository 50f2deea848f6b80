// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3 after=fuse' -o /dev/null \
// RUN:   | FileCheck %s

// A chain is inlined into its consumer. What a product reads many times is not, and what follows the
// product becomes its epilogue.
// CHECK-LABEL: buffer arg0: f32[8, 8]
// CHECK:      nest for i0 < 8, i1 < 8
// CHECK-NEXT:   tmp0[i0, i1] = tanh(exp(arg0[i0, i1]))
// CHECK:      nest for i0 < 8, i1 < 8
// CHECK-NEXT:   acc0 = 0
// CHECK-NEXT:   for k0 < 8
// CHECK-NEXT:     acc0 = {{.*}}tmp0[i0, k0], arg1[k0, i1]
// CHECK-NEXT:   result0[i0, i1] = sqrt(acc0)
// CHECK-NOT:  nest
!matrix = tensor<8x8xf32>
func.func @product(%x: !matrix, %w: !matrix) -> !matrix {
  %zeros = arith.constant dense<0.0> : !matrix
  %0 = linalg.exp ins(%x : !matrix) outs(%x : !matrix) -> !matrix
  %1 = linalg.tanh ins(%0 : !matrix) outs(%x : !matrix) -> !matrix
  %2 = linalg.matmul ins(%1, %w : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %3 = linalg.sqrt ins(%2 : !matrix) outs(%x : !matrix) -> !matrix
  return %3 : !matrix
}

// -----

// A value with two users is computed once.
// CHECK-LABEL: buffer arg0: f32[100]
// CHECK:      nest for i0 < 100
// CHECK-NEXT:   v0 = exp(arg0[i0])
// CHECK-NEXT:   result0[i0] = tanh(v0)
// CHECK-NEXT:   result1[i0] = sqrt(v0)
// CHECK-NOT:  nest
!row = tensor<100xf32>
func.func @shared(%x: !row) -> (!row, !row) {
  %0 = linalg.exp ins(%x : !row) outs(%x : !row) -> !row
  %1 = linalg.tanh ins(%0 : !row) outs(%x : !row) -> !row
  %2 = linalg.sqrt ins(%0 : !row) outs(%x : !row) -> !row
  return %1, %2 : !row, !row
}
