// RUN: linstock-opt %s --split-input-file --verify-diagnostics --hexagon-double-buffer

func.func private @twice(%in: !llvm.ptr, %n: index) {
  %buffer = hexagon.alloc : !hexagon.vtcm<2 x f32>
  // expected-error @+1 {{fills a buffer that is written twice}}
  hexagon.copy %in[%n], %n to %buffer : !hexagon.vtcm<2 x f32>
  hexagon.copy %in[%n], %n to %buffer : !hexagon.vtcm<2 x f32>
  return
}

// -----

func.func private @on_each_trip(%in: !llvm.ptr, %n: index) {
  %buffer = hexagon.alloc : !hexagon.vtcm<2 x f32>
  scf.for %i = %n to %n step %n {
    // expected-error @+1 {{must fill a buffer that its own block allocates}}
    hexagon.copy %in[%i], %n to %buffer : !hexagon.vtcm<2 x f32>
  }
  return
}

// -----

func.func private @argument(%in: !llvm.ptr, %n: index, %buffer: !hexagon.vtcm<2 x f32>) {
  // expected-error @+1 {{must fill a buffer that its own block allocates}}
  hexagon.copy %in[%n], %n to %buffer : !hexagon.vtcm<2 x f32>
  return
}

// -----

func.func private @into_a_loop(%in: !llvm.ptr, %n: index) {
  // expected-error @+1 {{makes a value that control flow carries}}
  %panel = hexagon.fetch %in[%n], %n : !hexagon.blocked<2 x f32>
  scf.for %i = %n to %n step %n iter_args(%held = %panel) -> !hexagon.blocked<2 x f32> {
    scf.yield %held : !hexagon.blocked<2 x f32>
  }
  return
}

// -----

func.func private @out_of_a_loop(%panel: !hexagon.blocked<2 x f32>, %n: index, %at: tensor<32xindex>) {
  %last = scf.for %i = %n to %n step %n iter_args(%held = %panel) -> !hexagon.blocked<2 x f32> {
    scf.yield %held : !hexagon.blocked<2 x f32>
  }
  // expected-error @+1 {{uses a value that control flow carries}}
  %row = hexagon.read %last[%at] : !hexagon.blocked<2 x f32> -> tensor<32xf32>
  return
}

// -----

func.func private @retyped(%panel: !hexagon.blocked<2 x f32>, %at: tensor<32xindex>) {
  // expected-error @+1 {{changes the type of the elements}}
  %row = hexagon.read %panel[%at] : !hexagon.blocked<2 x f32> -> tensor<32xi32>
  return
}

// -----

func.func private @mismatched(%panel: !hexagon.blocked<2 x f32>) {
  // expected-error @+2 {{needs the buffer type '!hexagon.vtcm<2 x f32>'}}
  // expected-error @+1 {{specified tensor and buffer types match}}
  %buffer = bufferization.to_buffer %panel : !hexagon.blocked<2 x f32> to !hexagon.vtcm<3 x f32>
  return
}

// -----

// expected-error @+1 {{expected one or more vectors of numbers}}
func.func private @empty(!hexagon.blocked<0 x f32>)

// -----

// expected-error @+1 {{needs 640256 bytes of VTCM, but a thread has 524288}}
func.func private @too_large(%in: !llvm.ptr, %n: index) {
  %buffer = hexagon.alloc : !hexagon.vtcm<5000 x f32>
  hexagon.copy %in[%n], %n to %buffer : !hexagon.vtcm<5000 x f32>
  return
}
