// RUN: linstock-opt %s | linstock-opt | FileCheck %s
// RUN: linstock-opt %s --mlir-print-op-generic | linstock-opt | FileCheck %s

// CHECK-LABEL: func.func private @kernel
// CHECK-SAME: %[[BUFFER:arg2]]: !llvm.ptr
func.func private @kernel(%point: index, %scratch: !llvm.ptr, %buffer: !llvm.ptr, %flag: i1) {
  // CHECK: %[[AT:.*]] = tile.iota 1 : tensor<2x8xindex>
  %at = tile.iota 1 : tensor<2x8xindex>
  // CHECK: %[[MASK:.*]] = tensor.splat
  %mask = tensor.splat %flag : tensor<2x8xi1>
  // CHECK: %[[A:.*]] = tile.load %[[BUFFER]][%[[AT]]] : tensor<2x8xf32>
  %a = tile.load %buffer[%at] : tensor<2x8xf32>
  // CHECK: tile.load %[[BUFFER]][%[[AT]]] if %[[MASK]] : tensor<2x8xi1>
  %b = tile.load %buffer[%at] if %mask : tensor<2x8xi1>
  // CHECK: %[[C:.*]] = tile.load %[[BUFFER]][%[[AT]]] if %[[MASK]] else %[[A]] : tensor<2x8xf32>
  %c = tile.load %buffer[%at] if %mask else %a : tensor<2x8xf32>
  // CHECK: tile.store %[[A]], %[[BUFFER]][%[[AT]]] : tensor<2x8xf32>
  tile.store %a, %buffer[%at] : tensor<2x8xf32>
  // CHECK: tile.store %[[C]], %[[BUFFER]][%[[AT]]] if %[[MASK]] : tensor<2x8xf32>
  tile.store %c, %buffer[%at] if %mask : tensor<2x8xf32>
  // CHECK: %[[SUM:.*]] = tile.reduce <add> %[[C]] : tensor<2x8xf32>
  %sum = tile.reduce <add> %c : tensor<2x8xf32>
  // CHECK: arith.negf %[[SUM]] : tensor<2x1xf32>
  %negated = arith.negf %sum : tensor<2x1xf32>
  // CHECK: tile.check %[[MASK]], 2, "out of range" : tensor<2x8xi1>
  tile.check %mask, 2, "out of range" : tensor<2x8xi1>
  // CHECK: %[[ZEROS:.*]] = tile.zeros
  %zeros = tile.zeros
  // CHECK: tile.prefetch %[[ZEROS]][%arg0]
  tile.prefetch %zeros[%point]
  return
}

func.func private @bare(%point: index, %scratch: !llvm.ptr) {
  return
}

// CHECK-LABEL: func.func @entry
func.func @entry(%n: index, %m: index, %ok: i1) {
  // CHECK: tile.check %arg2, 1, "too small" : i1
  tile.check %ok, 1, "too small" : i1
  // CHECK: %[[ARENA:.*]] = tile.allocate %arg0
  %arena = tile.allocate %n
  // CHECK: tile.result 0[%arg0, %arg1]
  %matrix = tile.result 0[%n, %m]
  // CHECK: tile.result 1[]
  %scalar = tile.result 1[]
  // CHECK: tile.launch @kernel grid %arg0 scratch %arg1 work %arg0, %arg1(%[[ARENA]], %arg2 : !llvm.ptr, i1)
  tile.launch @kernel grid %n scratch %m work %n, %m (%arena, %ok : !llvm.ptr, i1)
  // CHECK: tile.launch @bare grid %arg0 scratch %arg1 work %arg0, %arg1{{$}}
  tile.launch @bare grid %n scratch %m work %n, %m
  return
}
