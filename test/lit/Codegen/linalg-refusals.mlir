// RUN: linstock-opt %s --linalg-to-tiles-pipeline=target=x86-64-v3 --split-input-file --verify-diagnostics

// expected-error @+1 {{expected one public function, found 2}}
module {
  func.func @first() { return }
  func.func @second() { return }
}

// -----

// expected-error @+1 {{must take and return ranked tensors of numbers, not 'memref<4xf32>'}}
func.func @main(%x: memref<4xf32>) {
  return
}

// -----

// expected-error @+1 {{must have one block}}
func.func @main() {
  cf.br ^next
^next:
  return
}

// -----

// expected-error @+1 {{result 0 updates no argument of its type}}
func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32> {linstock.updates = 1}) {
  return %x : tensor<4xf32>
}

// -----

func.func private @unknown(tensor<4xf32>) -> tensor<4xf32>

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{no native code can be generated for 'func.call': the op is not supported}}
  %0 = call @unknown(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
