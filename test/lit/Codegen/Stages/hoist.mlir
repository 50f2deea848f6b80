// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3 after=hoist' -o /dev/null \
// RUN:   | FileCheck %s

// What needs only constants runs once, unless it is cheaper to compute than to store.
// CHECK-LABEL: prepare:
// CHECK-NOT: muli
// CHECK:   folded0[i0] = rsqrt(const0[i0])
// CHECK-NOT: nest
// CHECK: run:
// CHECK:   addf(mulf(arg0[i0, i1], folded0[i1]), sitofp.f32(muli(
#rows = affine_map<(i, j) -> (i, j)>
#columns = affine_map<(i, j) -> (j)>
!matrix = tensor<64x64xf32>
func.func @hoist(%x: !matrix) -> !matrix {
  %variance = arith.constant dense_resource<variance> : tensor<64xf32>
  %scale = linalg.rsqrt ins(%variance : tensor<64xf32>) outs(%variance : tensor<64xf32>) -> tensor<64xf32>
  %table = linalg.generic {indexing_maps = [#rows], iterator_types = ["parallel", "parallel"]} outs(%x : !matrix) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %narrow = arith.index_cast %i : index to i32
    %square = arith.muli %narrow, %narrow : i32
    %real = arith.sitofp %square : i32 to f32
    linalg.yield %real : f32
  } -> !matrix
  %0 = linalg.generic {indexing_maps = [#rows, #columns, #rows, #rows], iterator_types = ["parallel", "parallel"]}
      ins(%x, %scale, %table : !matrix, tensor<64xf32>, !matrix) outs(%x : !matrix) {
  ^bb0(%a: f32, %s: f32, %t: f32, %unused: f32):
    %scaled = arith.mulf %a, %s : f32
    %sum = arith.addf %scaled, %t : f32
    linalg.yield %sum : f32
  } -> !matrix
  return %0 : !matrix
}
