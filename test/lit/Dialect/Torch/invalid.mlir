// RUN: linstock-opt %s --split-input-file --verify-diagnostics --torch-verify-backend-contract-no-decompositions

func.func @operand_count(%x: !torch.vtensor) {
  // expected-error @+2 {{needs 3 operands, but has 2}}
  // expected-note @+1 {{aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor}}
  %0 = torch.aten.add.Tensor %x, %x : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  return
}

// -----

func.func @operand_type(%x: !torch.vtensor, %sizes: !torch.list<float>) {
  // expected-error @+2 {{operand #1 must be SymInt[], but is '!torch.list<float>'}}
  // expected-note @+1 {{its schema is aten::view}}
  %0 = torch.aten.view %x, %sizes : !torch.vtensor, !torch.list<float> -> !torch.vtensor
  return
}

// -----

func.func @literal() {
  // expected-error @+1 {{which does not match}}
  %0 = torch.vtensor.literal(dense<1> : tensor<2xsi64>) : !torch.vtensor<[3],si64>
  return
}

// -----

func.func @binding(%x: !torch.vtensor<[?,?],f32>) {
  %s = torch.symbolic_int "s0" {min_val = 2, max_val = 64} : !torch.int
  // expected-error @+1 {{needs one size for each dimension}}
  torch.bind_symbolic_shape %x, [%s], affine_map<()[s0] -> (s0)> : !torch.vtensor<[?,?],f32>
  return
}

// -----

// expected-error @+2 {{the backend contract needs the rank of every tensor}}
// expected-note @+1 {{state it in the type}}
func.func @unknown_rank(%x: !torch.vtensor<*,f32>) {
  return
}

// -----

func.func @unknown_dtype(%x: !torch.vtensor<[2],f32>) {
  // expected-error @+2 {{the backend contract needs the dtype of every tensor}}
  // expected-note @+1 {{state it in the type}}
  %0 = torch.aten.relu %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],unk>
  return
}
