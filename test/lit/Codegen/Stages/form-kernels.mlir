// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3 after=form-kernels' -o /dev/null \
// RUN:   | FileCheck %s

// A reduction and its user share a kernel, and what passes between them is in scratch memory. The
// constant that calls read is copied into the executable.
// CHECK-LABEL: prepare:
// CHECK:   weight0[i0] = const0[i0]
// CHECK: run:
// CHECK-NEXT: kernel rows [i0] in blocks of
// CHECK:        scratch0[i0 - first_row] = acc0
// CHECK-NOT:  kernel
// CHECK:        result0[i0, i1] = mulf(divf(arg0[i0, i1], scratch0[i0 - first_row]), weight0[i1])
!matrix = tensor<640x200xf32>
func.func @normalize(%x: !matrix) -> !matrix {
  %zeros = arith.constant dense<0.0> : tensor<640xf32>
  %gain = arith.constant dense_resource<gain> : tensor<200xf32>
  %sum = linalg.reduce { arith.addf } ins(%x : !matrix) outs(%zeros : tensor<640xf32>) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : tensor<640xf32>) outs(%x : !matrix) dimensions = [1]
  %gains = linalg.broadcast ins(%gain : tensor<200xf32>) outs(%x : !matrix) dimensions = [0]
  %0 = linalg.div ins(%x, %sums : !matrix, !matrix) outs(%x : !matrix) -> !matrix
  %1 = linalg.mul ins(%0, %gains : !matrix, !matrix) outs(%x : !matrix) -> !matrix
  return %1 : !matrix
}
