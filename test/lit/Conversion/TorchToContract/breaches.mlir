// RUN: linstock-opt %s --torch-lower-to-backend-contract --split-input-file --verify-diagnostics

func.func @no_rule() -> !torch.tensor {
  %x = torch.tensor.literal(dense<1.0> : tensor<2xf32>) : !torch.tensor
  // expected-error @+2 {{needs the rank of every tensor, but aten._nested_tensor_size gives !torch.vtensor}}
  // expected-note @+1 {{its type can't be inferred: Linstock has no rule for it}}
  %0 = torch.aten._nested_tensor_size %x : !torch.tensor -> !torch.tensor
  %1 = torch.aten.relu %0 : !torch.tensor -> !torch.tensor
  return %1 : !torch.tensor
}

// -----

func.func @two_dtypes(%c: !torch.bool, %x: !torch.vtensor<[2],f32>, %y: !torch.vtensor<[2],f64>) -> !torch.vtensor {
  // expected-error @+2 {{needs the dtype of every tensor, but prim.If gives !torch.vtensor<[2],unk>}}
  // expected-note @+1 {{it is !torch.vtensor<[2],f32> or !torch.vtensor<[2],f64>, depending on the path taken}}
  %0 = torch.prim.If %c -> (!torch.vtensor) {
    torch.prim.If.yield %x : !torch.vtensor<[2],f32>
  } else {
    torch.prim.If.yield %y : !torch.vtensor<[2],f64>
  }
  return %0 : !torch.vtensor
}

// -----

func.func @unknown_effects() {
  %x = torch.tensor.literal(dense<1.0> : tensor<2xf32>) : !torch.tensor
  // expected-error @+2 {{needs value semantics, but mine.op keeps a tensor mutable}}
  // expected-note @+1 {{nothing says whether it writes or keeps its operands}}
  torch.operator "torch.mine.op"(%x) : (!torch.tensor) -> ()
  return
}

// -----

torch.global_slot "private" @count : !torch.int
torch.global_slot.module_initializer {
  %zero = torch.constant.int 0
  torch.initialize.global_slots [@count(%zero : !torch.int)]
}
func.func @state(%n: !torch.int) -> !torch.int {
  %0 = torch.global_slot.get @count : !torch.int
  // expected-error @+2 {{found the global slot 'count'}}
  // expected-note @+1 {{is never written}}
  torch.global_slot.set @count = %n : !torch.int
  return %0 : !torch.int
}
