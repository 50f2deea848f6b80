// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3 after=elide-copies' -o /dev/null \
// RUN:   | FileCheck %s

// An update of an argument writes the one row, and copies nothing.
// CHECK-LABEL: run:
// CHECK-NEXT: nest for i0 < 8, overwrites
// CHECK-NEXT:   arg0[3, i0] = arg1[i0]
// CHECK-NOT: nest
func.func @update(%cache: tensor<64x8xf32>, %row: tensor<8xf32>) -> (tensor<64x8xf32> {linstock.updates = 0}) {
  %0 = tensor.insert_slice %row into %cache[3, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<64x8xf32>
  return %0 : tensor<64x8xf32>
}
