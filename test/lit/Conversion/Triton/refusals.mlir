// RUN: linstock-opt %s --triton-to-tiles --split-input-file --verify-diagnostics

// expected-error @+1 {{expected one public tt.func}}
module {
  tt.func private @helper() {
    tt.return
  }
}

// -----

tt.func public @recursive() {
  // expected-error @+1 {{cannot compile tt.call: the function calls itself}}
  tt.call @recursive() : () -> ()
  tt.return
}

// -----

tt.func public @odd_size() {
  // expected-error @+1 {{Linstock does not support 'tensor<3xi32>'}}
  %0 = tt.make_range {start = 0 : i32, end = 3 : i32} : tensor<3xi32>
  tt.return
}

// -----

tt.func public @unknown_function(%x: f32) {
  // expected-error @+1 {{Linstock has no function my_function}}
  %0 = tt.extern_elementwise %x {symbol = "my_function"} : (f32) -> f32
  tt.return
}
