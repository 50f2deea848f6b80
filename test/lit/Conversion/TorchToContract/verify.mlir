// RUN: linstock-opt %s --torch-verify-backend-contract-no-decompositions --split-input-file --verify-diagnostics

func.func @mutable(%x: !torch.vtensor<[2],f32>) {
  // expected-error @+2 {{needs value semantics, but copy.to_tensor gives !torch.tensor<[2],f32>}}
  // expected-note @+1 {{a !torch.tensor may be written}}
  %0 = torch.copy.to_tensor %x : !torch.tensor<[2],f32>
  return
}

// -----

// expected-error @+2 {{does not allow the type !torch.number, but argument 0 is !torch.list<number>}}
// expected-note @+1 {{it allows vtensor, int, float}}
func.func @other_type(%x: !torch.list<number>) {
  return
}

// -----

// expected-error @+2 {{allows no module state, but found the global slot 'count'}}
// expected-note @+1 {{pass state that changes as an argument}}
torch.global_slot @count : !torch.int

// -----

// expected-error @+2 {{allows no module initializer}}
// expected-note @+1 {{once every global slot has been inlined}}
torch.global_slot.module_initializer {
  torch.initialize.global_slots []
}

// -----

func.func @written_list(%list: !torch.list<int>, %n: !torch.int) {
  // expected-error @+2 {{needs value semantics, but aten.append.t writes a list}}
  // expected-note @+1 {{fill a tensor instead}}
  %0 = torch.aten.append.t %list, %n : !torch.list<int>, !torch.int -> !torch.list<int>
  return
}

// -----

func.func @decompositions_are_not_checked(%x: !torch.vtensor<[2],f32>, %y: !torch.tuple<optional<vtensor>, Device>) {
  %0 = torch.aten.silu %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  return
}

// -----

func.func @written_value(%x: !torch.vtensor<[2],f32>) {
  // expected-error @+2 {{aten.relu_ writes a !torch.vtensor}}
  // expected-note @+1 {{use the operator that returns a new value}}
  %0 = torch.aten.relu_ %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  return
}

// -----

// expected-error @+2 {{does not allow the type !torch.tensor, but 'declared' is declared with it}}
// expected-note @+1 {{a function with no body}}
func.func private @declared(!torch.tensor)
