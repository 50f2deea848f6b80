// RUN: linstock-opt %s --canonicalize | mlir-opt | FileCheck %s
// RUN: not linstock-opt %s --no-such-pass 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: Unknown command line argument '--no-such-pass'

// CHECK-LABEL: func.func @add_zero
// CHECK-SAME: (%[[X:.*]]: i32)
// CHECK-NEXT: return %[[X]]
func.func @add_zero(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %sum = arith.addi %x, %zero : i32
  return %sum : i32
}
