// RUN: linstock-opt %s --canonicalize --cse | FileCheck %s

// CHECK-LABEL: @lists_that_are_written_stay_apart
// CHECK: return %int0, %int2, %int7
func.func @lists_that_are_written_stay_apart() -> (!torch.int, !torch.int, !torch.int) {
  %seven = torch.constant.int 7
  %last = torch.constant.int -1
  %a = torch.prim.ListConstruct : () -> !torch.list<int>
  %b = torch.prim.ListConstruct : () -> !torch.list<int>
  %0 = torch.aten.append.t %b, %last : !torch.list<int>, !torch.int -> !torch.list<int>
  %1 = torch.aten.append.t %0, %seven : !torch.list<int>, !torch.int -> !torch.list<int>
  %2 = torch.aten.len.t %a : !torch.list<int> -> !torch.int
  %3 = torch.aten.len.t %b : !torch.list<int> -> !torch.int
  %4 = torch.aten.__getitem__.t %b, %last : !torch.list<int>, !torch.int -> !torch.int
  return %2, %3, %4 : !torch.int, !torch.int, !torch.int
}

// CHECK-LABEL: @a_list_that_may_be_written_has_no_length
// CHECK: torch.aten.append.t
// CHECK: torch.aten.len.t
func.func @a_list_that_may_be_written_has_no_length(%c: !torch.bool, %n: !torch.int) -> !torch.int {
  %list = torch.prim.ListConstruct : () -> !torch.list<int>
  torch.prim.If %c -> () {
    %0 = torch.aten.append.t %list, %n : !torch.list<int>, !torch.int -> !torch.list<int>
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  %1 = torch.aten.len.t %list : !torch.list<int> -> !torch.int
  return %1 : !torch.int
}

// CHECK-LABEL: @reads_do_not_merge_across_a_write
// CHECK-COUNT-2: torch.aten.sin
func.func @reads_do_not_merge_across_a_write(%x: !torch.tensor) -> (!torch.vtensor, !torch.vtensor) {
  %0 = torch.aten.sin %x : !torch.tensor -> !torch.vtensor
  %1 = torch.aten.relu_ %x : !torch.tensor -> !torch.tensor
  %2 = torch.aten.sin %x : !torch.tensor -> !torch.vtensor
  return %0, %2 : !torch.vtensor, !torch.vtensor
}

// CHECK-LABEL: @arithmetic_is_pythons
// CHECK-DAG: %[[HALF:.*]] = torch.constant.float -3.500000e+00
// CHECK-DAG: %[[RAISES:.*]] = torch.aten.floordiv.int %int-7, %int0
// CHECK: return %int-4, %int1, %[[HALF]], %[[RAISES]]
func.func @arithmetic_is_pythons() -> (!torch.int, !torch.int, !torch.float, !torch.int) {
  %a = torch.constant.int -7
  %b = torch.constant.int 2
  %zero = torch.constant.int 0
  %0 = torch.aten.floordiv.int %a, %b : !torch.int, !torch.int -> !torch.int
  %1 = torch.aten.remainder.int %a, %b : !torch.int, !torch.int -> !torch.int
  %2 = torch.aten.div.int %a, %b : !torch.int, !torch.int -> !torch.float
  %3 = torch.aten.floordiv.int %a, %zero : !torch.int, !torch.int -> !torch.int
  return %0, %1, %2, %3 : !torch.int, !torch.int, !torch.float, !torch.int
}

// CHECK-LABEL: @remainder_does_not_overflow
// CHECK: return %int-1
func.func @remainder_does_not_overflow() -> !torch.int {
  %a = torch.constant.int 9223372036854775807
  %b = torch.constant.int -2
  %0 = torch.aten.remainder.int %a, %b : !torch.int, !torch.int -> !torch.int
  return %0 : !torch.int
}

// CHECK-LABEL: @raising_becomes_an_assertion
// CHECK-NEXT: %[[OK:.*]] = torch.aten.__not__ %arg0
// CHECK-NEXT: torch.runtime.assert %[[OK]], "no"
// CHECK-NEXT: return %arg1
func.func @raising_becomes_an_assertion(%c: !torch.bool, %n: !torch.int) -> !torch.int {
  %0 = torch.prim.If %c -> (!torch.int) {
    %text = torch.constant.str "no"
    %none = torch.constant.none
    torch.prim.RaiseException %text, %none : !torch.str, !torch.none
    %1 = torch.prim.Uninitialized : !torch.int
    torch.prim.If.yield %1 : !torch.int
  } else {
    torch.prim.If.yield %n : !torch.int
  }
  return %0 : !torch.int
}

// CHECK-LABEL: @known_operators_and_round_trips
// CHECK-NEXT: %[[Y:.*]] = torch.aten.relu %arg0
// CHECK-NEXT: return %[[Y]]
func.func @known_operators_and_round_trips(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %0 = torch_c.to_builtin_tensor %x : !torch.vtensor<[2],f32> -> tensor<2xf32>
  %1 = torch_c.from_builtin_tensor %0 : tensor<2xf32> -> !torch.vtensor<[2],f32>
  %2 = torch.operator "torch.aten.relu"(%1) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %2 : !torch.vtensor<[2],f32>
}
