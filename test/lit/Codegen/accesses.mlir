// RUN: linstock-opt %s --pass-pipeline='builtin.module(func.func(tiles-to-vectors{target=x86-64-v3}))' \
// RUN:   | FileCheck %s --implicit-check-not=tensor --implicit-check-not=llvm.load \
// RUN:       --implicit-check-not=llvm.store --implicit-check-not=llvm.intr.masked

// A row is cut into the target's vectors, and what is left over is a narrower one.
// CHECK-LABEL: @contiguous
// CHECK-DAG: llvm.load {{.*}} -> vector<8xf32>
// CHECK-DAG: llvm.load {{.*}} -> vector<3xf32>
// CHECK-DAG: llvm.store {{.*}} : vector<8xf32>
// CHECK-DAG: llvm.store {{.*}} : vector<3xf32>
func.func private @contiguous(%in: !llvm.ptr, %out: !llvm.ptr, %start: index) {
  %lanes = tile.iota 0 : tensor<11xindex>
  %base = tensor.splat %start : tensor<11xindex>
  %at = arith.addi %base, %lanes : tensor<11xindex>
  %x = tile.load %in[%at] : tensor<11xf32>
  tile.store %x, %out[%lanes] : tensor<11xf32>
  return
}

// What is the same in all lanes is read and computed once, as a scalar.
// CHECK-LABEL: @uniform
// CHECK: %[[X:.*]] = llvm.load {{.*}} -> f32
// CHECK: %[[Y:.*]] = arith.negf %[[X]] : f32
// CHECK: vector.broadcast %[[Y]] : f32 to vector<8xf32>
// CHECK-COUNT-2: llvm.store {{.*}} : vector<8xf32>
func.func private @uniform(%in: !llvm.ptr, %out: !llvm.ptr, %start: index) {
  %lanes = tile.iota 0 : tensor<16xindex>
  %at = tensor.splat %start : tensor<16xindex>
  %x = tile.load %in[%at] : tensor<16xf32>
  %y = arith.negf %x : tensor<16xf32>
  tile.store %y, %out[%lanes] : tensor<16xf32>
  return
}

// CHECK-LABEL: @strided
// CHECK-COUNT-4: llvm.load {{.*}} -> f32
// CHECK: vector.from_elements
// CHECK-COUNT-4: llvm.store {{.*}} : f32
func.func private @strided(%in: !llvm.ptr, %out: !llvm.ptr, %stride: index) {
  %lanes = tile.iota 0 : tensor<4xindex>
  %step = tensor.splat %stride : tensor<4xindex>
  %at = arith.muli %lanes, %step : tensor<4xindex>
  %x = tile.load %in[%at] : tensor<4xf32>
  %y = arith.negf %x : tensor<4xf32>
  tile.store %y, %out[%at] : tensor<4xf32>
  return
}

// CHECK-LABEL: @indirect
// CHECK: llvm.load {{.*}} -> vector<8xi64>
// CHECK: llvm.intr.masked.gather {{.*}} -> vector<8xf32>
// CHECK: llvm.intr.masked.scatter
func.func private @indirect(%in: !llvm.ptr, %out: !llvm.ptr, %indices: !llvm.ptr) {
  %lanes = tile.iota 0 : tensor<8xindex>
  %at = tile.load %indices[%lanes] : tensor<8xindex>
  %x = tile.load %in[%at] : tensor<8xf32>
  tile.store %x, %out[%at] : tensor<8xf32>
  return
}

// CHECK-LABEL: @masked
// CHECK: %[[MASK:.*]] = arith.cmpi {{.*}} : vector<8xindex>
// CHECK: %[[X:.*]] = llvm.intr.masked.load %{{.*}}, %[[MASK]],
// CHECK: %[[Y:.*]] = arith.select %[[MASK]], %[[X]],
// CHECK: llvm.intr.masked.store %[[Y]], %{{.*}}, %[[MASK]]
func.func private @masked(%in: !llvm.ptr, %out: !llvm.ptr, %count: index) {
  %lanes = tile.iota 0 : tensor<8xindex>
  %end = tensor.splat %count : tensor<8xindex>
  %mask = arith.cmpi slt, %lanes, %end : tensor<8xindex>
  %ones = arith.constant dense<1.0> : tensor<8xf32>
  %x = tile.load %in[%lanes] if %mask else %ones : tensor<8xf32>
  tile.store %x, %out[%lanes] if %mask : tensor<8xf32>
  return
}

// CHECK-LABEL: @masked_as_a_whole
// CHECK: %[[ZEROS:.*]] = tile.zeros
// CHECK: %[[FROM:.*]] = llvm.select %arg2, %{{.*}}, %[[ZEROS]]
// CHECK: llvm.load %[[FROM]] {{.*}} -> vector<8xf32>
// CHECK: scf.if %arg2
// CHECK: llvm.store {{.*}} : vector<8xf32>
func.func private @masked_as_a_whole(%in: !llvm.ptr, %out: !llvm.ptr, %inside: i1) {
  %lanes = tile.iota 0 : tensor<8xindex>
  %mask = tensor.splat %inside : tensor<8xi1>
  %x = tile.load %in[%lanes] if %mask : tensor<8xf32>
  tile.store %x, %out[%lanes] if %mask : tensor<8xf32>
  return
}

// A mask that is known needs no masked store, and a vector that it clears is never touched.
// CHECK-LABEL: @constant_mask
// CHECK: llvm.store {{.*}} : vector<5xf32>
func.func private @constant_mask(%out: !llvm.ptr, %value: f32) {
  %lanes = tile.iota 0 : tensor<16xindex>
  %end = arith.constant dense<5> : tensor<16xindex>
  %mask = arith.cmpi slt, %lanes, %end : tensor<16xindex>
  %x = tensor.splat %value : tensor<16xf32>
  tile.store %x, %out[%lanes] if %mask : tensor<16xf32>
  return
}

// CHECK-LABEL: @bools_take_a_byte
// CHECK: llvm.load {{.*}} -> vector<8xi8>
// CHECK: llvm.store {{.*}} : vector<8xi8>
func.func private @bools_take_a_byte(%in: !llvm.ptr, %out: !llvm.ptr) {
  %lanes = tile.iota 0 : tensor<8xindex>
  %x = tile.load %in[%lanes] : tensor<8xi1>
  tile.store %x, %out[%lanes] : tensor<8xi1>
  return
}
