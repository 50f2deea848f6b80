// RUN: linstock-opt %s --split-input-file --verify-diagnostics

tt.func @range() {
  // expected-error @+1 {{has shapes that don't agree}}
  %0 = tt.make_range {start = 4 : i32, end = 8 : i32} : tensor<8xi32>
  tt.return
}

// -----

tt.func @transpose(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{has shapes that don't agree}}
  %0 = tt.trans %x {order = array<i32: 1, 1>} : tensor<2x2xf32> -> tensor<2x2xf32>
  tt.return
}

// -----

tt.func @dot(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{has shapes that don't agree}}
  %0 = tt.dot %x, %x, %x : tensor<2x4xf32> * tensor<2x4xf32> -> tensor<2x4xf32>
  tt.return
}

// -----

tt.func @combiner(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a body that takes ('f32', 'f32')}}
  %0 = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32):
    tt.reduce.return %a : f32
  }) : (tensor<4xf32>) -> f32
  tt.return
}

// -----

tt.func @axis() {
  // expected-error @+1 {{one of x, y, z}}
  %0 = tt.get_program_id w : i32
  tt.return
}

// -----

tt.func @call() {
  // expected-error @+1 {{names no function}}
  tt.call @missing() : () -> ()
  tt.return
}
