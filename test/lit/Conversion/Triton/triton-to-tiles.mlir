// RUN: linstock-opt %s --split-input-file --triton-to-tiles=target=x86-64-v3 | FileCheck %s
// RUN: linstock-opt %s --split-input-file --triton-to-tiles=target=x86-64-v3 \
// RUN:   --tiles-to-llvm-pipeline=target=x86-64-v3 | FileCheck %s --check-prefix=LLVM

// A block becomes a loop over tiles. Only the tile that the edge cuts has a mask, and those past
// it do nothing.

// CHECK: tt.scratch_bytes = 0
// CHECK-LABEL: func.func private @fill.kernel
// CHECK: scf.for
// CHECK:   scf.if
// CHECK:     tile.store %{{[^ ]*}}, %{{[^ ]*}} : tensor<32xi32>
// CHECK:   } else {
// CHECK:     scf.if
// CHECK-NEXT: } else {
// CHECK:       tile.store {{.*}} if %{{.*}} : tensor<32xi32>
// CHECK-LABEL: func.func @linstock_run
// CHECK: tile.launch @fill.kernel

// LLVM-LABEL: @fill.kernel
// LLVM-COUNT-4: llvm.store {{.*}} : vector<8xi32>
// LLVM-COUNT-4: llvm.intr.masked.store
tt.func public @fill(%out: !tt.ptr<i32>, %count: i32) {
  %at = tt.make_range {start = 0 : i32, end = 1048576 : i32} : tensor<1048576xi32>
  %end = tt.splat %count : i32 -> tensor<1048576xi32>
  %inside = arith.cmpi slt, %at, %end : tensor<1048576xi32>
  %base = tt.splat %out : !tt.ptr<i32> -> tensor<1048576x!tt.ptr<i32>>
  %pointers = tt.addptr %base, %at : tensor<1048576x!tt.ptr<i32>>, tensor<1048576xi32>
  tt.store %pointers, %at, %inside : tensor<1048576x!tt.ptr<i32>>
  tt.return
}

// -----

// Pointers that move together are carried as one offset, and stay contiguous. The product is
// summed where it lies, so scratch holds only it and the operand.

// CHECK: tt.scratch_bytes = 2048
// CHECK-LABEL: func.func private @squares.kernel
// CHECK: scf.for {{.*}} -> (i64) : i32
// CHECK:   scf.for {{.*}} -> ({{(tensor<16xf32>, ){5}tensor<16xf32>}})

// LLVM-LABEL: @squares.kernel
// LLVM-NOT: gather
// LLVM-LABEL: @linstock_run
tt.func public @squares(%in: !tt.ptr<f32>, %turns: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %step = arith.constant dense<256> : tensor<16x16xi32>
  %range = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>
  %at = tt.reshape %range : tensor<256xi32> -> tensor<16x16xi32>
  %base = tt.splat %in : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
  %first = tt.addptr %base, %at : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
  %last:2 = scf.for %i = %c0 to %turns step %c1 iter_args(%pointers = %first, %sum = %zeros)
      -> (tensor<16x16x!tt.ptr<f32>>, tensor<16x16xf32>) : i32 {
    %x = tt.load %pointers : tensor<16x16x!tt.ptr<f32>>
    %more = tt.dot %x, %x, %sum : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
    %next = tt.addptr %pointers, %step : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
    scf.yield %next, %more : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xf32>
  }
  tt.store %last#0, %last#1 : tensor<16x16x!tt.ptr<f32>>
  tt.return
}

// -----

// Loaded indices gather.

// CHECK-LABEL: func.func private @lookup.kernel
// CHECK: tile.print "pid (%d, %d, %d) idx (%d) x: %f\0A"

// LLVM-LABEL: @lookup.kernel
// LLVM: llvm.intr.masked.gather
// LLVM: llvm.call @dprintf
tt.func public @lookup(%table: !tt.ptr<f32>, %indices: !tt.ptr<i32>) {
  %at = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %0 = tt.splat %indices : !tt.ptr<i32> -> tensor<8x!tt.ptr<i32>>
  %1 = tt.addptr %0, %at : tensor<8x!tt.ptr<i32>>, tensor<8xi32>
  %chosen = tt.load %1 : tensor<8x!tt.ptr<i32>>
  %2 = tt.splat %table : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  %3 = tt.addptr %2, %chosen : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
  %x = tt.load %3 : tensor<8x!tt.ptr<f32>>
  tt.print " x: " {hex = false, isSigned = array<i32: 0>} : %x : tensor<8xf32>
  tt.return
}

// -----

// A program fetches what the next one will touch.

// CHECK-LABEL: func.func private @bump.kernel
// CHECK: %[[ID:.*]] = arith.index_cast
// CHECK: arith.addi %[[ID]], %c1_i32
// CHECK: scf.for
// CHECK-COUNT-2: tile.prefetch

// LLVM-LABEL: @bump.kernel
// LLVM: llvm.intr.prefetch
tt.func public @bump(%rows: !tt.ptr<f32>, %stride: i32) {
  %id = tt.get_program_id x : i32
  %start = arith.muli %id, %stride : i32
  %row = tt.addptr %rows, %start : !tt.ptr<f32>, i32
  %at = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>
  %base = tt.splat %row : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %at : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
  %x = tt.load %pointers : tensor<256x!tt.ptr<f32>>
  %y = math.exp %x : tensor<256xf32>
  tt.store %pointers, %y : tensor<256x!tt.ptr<f32>>
  tt.return
}
