// RUN: linstock-opt %s --tiles-to-llvm-pipeline=target=x86-64-v3 --split-input-file --verify-diagnostics

func.func private @too_large(%point: index, %scratch: !llvm.ptr) {
  // expected-error @+1 {{makes a tile that is too large for registers}}
  %0 = tile.iota 1 : tensor<1024x1024xindex>
  return
}

// -----

func.func private @not_elementwise(%point: index, %scratch: !llvm.ptr) {
  %0 = tile.iota 0 : tensor<8xindex>
  // expected-error @+1 {{can only be used on a tile of one element}}
  %1 = tensor.extract %0[%point] : tensor<8xindex>
  return
}

// -----

// expected-error @+1 {{is neither a kernel nor an entry point}}
func.func private @returns_a_value(%x: f32) -> f32 {
  return %x : f32
}
