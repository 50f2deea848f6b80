// RUN: linstock-opt %s --core-to-stablehlo --split-input-file --verify-diagnostics

func.func @no_such_dimension(%x: tensor<?xf32>) -> index {
  %dim = arith.constant 50 : index
  // expected-error @+1 {{no StableHLO can be generated for 'tensor.dim'}}
  %0 = tensor.dim %x, %dim : tensor<?xf32>
  return %0 : index
}

// -----

// expected-error @+1 {{no argument of type 'tensor<*xf32>'}}
func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  return %x : tensor<*xf32>
}
