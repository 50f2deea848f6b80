// RUN: linstock-opt %s --pass-pipeline='builtin.module(func.func(tiles-to-vectors{target=x86-64-v3}))' \
// RUN:   | FileCheck %s --check-prefix=VECTORS
// RUN: linstock-opt %s --tiles-to-llvm-pipeline=target=x86-64-v3 | mlir-translate --mlir-to-llvmir \
// RUN:   | FileCheck %s --check-prefix=LLVM

// Copies each row, a block at a time, and sums its squares.

// VECTORS: scf.for {{.*}} -> (vector<8xf32>, vector<8xf32>)
// VECTORS: scf.yield {{.*}} : vector<8xf32>, vector<8xf32>
// VECTORS: vector.reduction <add>

// LLVM-LABEL: define {{.*}}void @rows(ptr {{.*}}, ptr {{.*}}, i64 {{.*}}, ptr {{.*}})
// LLVM-COUNT-2: phi <8 x float>
// LLVM: @llvm.masked.load.v8f32
// LLVM: @llvm.masked.store.v8f32
// LLVM: @llvm.vector.reduce.fadd.v8f32
// LLVM: store float
func.func private @rows(%row: index, %scratch: !llvm.ptr, %in: !llvm.ptr, %copy: !llvm.ptr,
                        %sums: !llvm.ptr, %length: index) {
  %c0 = arith.constant 0 : index
  %block = arith.constant 16 : index
  %zeros = arith.constant dense<0.0> : tensor<16xf32>
  %lanes = tile.iota 0 : tensor<16xindex>
  %end = tensor.splat %length : tensor<16xindex>
  %first = arith.muli %row, %length : index
  %base = tensor.splat %first : tensor<16xindex>
  %partial = scf.for %i = %c0 to %length step %block iter_args(%sum = %zeros) -> tensor<16xf32> {
    %start = tensor.splat %i : tensor<16xindex>
    %columns = arith.addi %start, %lanes : tensor<16xindex>
    %mask = arith.cmpi slt, %columns, %end : tensor<16xindex>
    %at = arith.addi %base, %columns : tensor<16xindex>
    %x = tile.load %in[%at] if %mask else %zeros : tensor<16xf32>
    tile.store %x, %copy[%at] if %mask : tensor<16xf32>
    %square = arith.mulf %x, %x : tensor<16xf32>
    %next = arith.addf %sum, %square : tensor<16xf32>
    scf.yield %next : tensor<16xf32>
  }
  %total = tile.reduce <add> %partial : tensor<16xf32>
  %place = tensor.splat %row : tensor<1xindex>
  tile.store %total, %sums[%place] : tensor<1xf32>
  return
}

// LLVM-LABEL: define void @entry(ptr {{.*}}, ptr {{.*}}, i64 {{.*}}, ptr {{.*}})
// LLVM: store ptr @rows
// LLVM: call i64 %{{.*}}(ptr %0, ptr @bytes.{{[0-9]+}}, i64 1,
func.func @entry(%in: !llvm.ptr, %copy: !llvm.ptr, %sums: !llvm.ptr, %rows: index, %length: index) {
  %c0 = arith.constant 0 : index
  tile.launch @rows grid %rows scratch %c0 work %c0, %c0
      (%in, %copy, %sums, %length : !llvm.ptr, !llvm.ptr, !llvm.ptr, index)
  return
}
