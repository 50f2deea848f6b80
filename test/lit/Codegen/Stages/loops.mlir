// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3 after=trace' -o /dev/null | FileCheck %s

// A tensor that a loop only fills is copied once, before the loop.

// CHECK: [[ALL:tmp[0-9]+]][i0, i1] = arg0[i0, i1]
// CHECK-NOT: i0 < 8
// CHECK: [[ALL]][s1, i0] = arg1[0, i0]
// CHECK-NOT: i0 < 8
// CHECK: end:
// CHECK: result0[i0, i1] = [[ALL]][i0, i1]
func.func @filled(%all: tensor<8x4xf32>, %row: tensor<1x4xf32>) -> tensor<8x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %last = scf.for %i = %c0 to %c8 step %c1 iter_args(%soFar = %all) -> tensor<8x4xf32> {
    %next = tensor.insert_slice %row into %soFar[%i, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<8x4xf32>
    scf.yield %next : tensor<8x4xf32>
  }
  return %last : tensor<8x4xf32>
}

// -----

// One that it also reads is carried.

// CHECK: while
// CHECK: [[NEXT:tmp[0-9]+]][i0, i1] = [[OLD:var[0-9]+]][i0, i1]
// CHECK: [[NEXT]][s1, i0] = [[OLD]][3, i0]
func.func @read(%all: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %last = scf.for %i = %c0 to %c8 step %c1 iter_args(%soFar = %all) -> tensor<8x4xf32> {
    %row = tensor.extract_slice %soFar[3, 0] [1, 4] [1, 1] : tensor<8x4xf32> to tensor<1x4xf32>
    %next = tensor.insert_slice %row into %soFar[%i, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<8x4xf32>
    scf.yield %next : tensor<8x4xf32>
  }
  return %last : tensor<8x4xf32>
}
