// RUN: linstock-opt %s --torch-lower-to-backend-contract --split-input-file | FileCheck %s

// CHECK-LABEL: @branches_join
// CHECK-SAME: -> !torch.vtensor<[?,3],f32>
// CHECK: torch.prim.If %arg0 -> (!torch.vtensor<[?,3],f32>)
func.func @branches_join(%c: !torch.bool, %x: !torch.vtensor<[2,3],f32>, %y: !torch.vtensor<[5,3],si64>) -> !torch.vtensor {
  %0 = torch.prim.If %c -> (!torch.vtensor) {
    %1 = torch.aten.relu %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor
    torch.prim.If.yield %1 : !torch.vtensor
  } else {
    %1 = torch.aten.sin %y : !torch.vtensor<[5,3],si64> -> !torch.vtensor
    torch.prim.If.yield %1 : !torch.vtensor
  }
  return %0 : !torch.vtensor
}

// -----

// CHECK-LABEL: @loops_widen
// CHECK-SAME: -> !torch.vtensor<[?,3],f32>
// CHECK: ^bb0({{.*}}: !torch.int, {{.*}}: !torch.vtensor<[?,3],f32>)
func.func @loops_widen(%n: !torch.int, %x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor {
  %true = torch.constant.bool true
  %zero = torch.constant.int 0
  %first = torch.tensor_static_info_cast %x : !torch.vtensor<[2,3],f32> to !torch.vtensor
  %0 = torch.prim.Loop %n, %true, init(%first) {
  ^bb0(%i: !torch.int, %y: !torch.vtensor):
    %list = torch.prim.ListConstruct %y, %y : (!torch.vtensor, !torch.vtensor) -> !torch.list<vtensor>
    %1 = torch.aten.cat %list, %zero : !torch.list<vtensor>, !torch.int -> !torch.vtensor
    torch.prim.Loop.condition %true, iter(%1 : !torch.vtensor)
  } : (!torch.int, !torch.bool, !torch.vtensor) -> !torch.vtensor
  return %0 : !torch.vtensor
}

// -----

// CHECK-LABEL: @a_rank_decides_a_branch_in_a_callee
// CHECK-SAME: -> !torch.vtensor<[3],i1>
// CHECK-NEXT: torch.aten.isnan
// CHECK-NEXT: return
// CHECK-NOT: @callee
func.func @a_rank_decides_a_branch_in_a_callee(%x: !torch.vtensor<[3],f32>) -> !torch.vtensor {
  %0 = torch.tensor_static_info_cast %x : !torch.vtensor<[3],f32> to !torch.vtensor
  %1 = call @callee(%0) : (!torch.vtensor) -> !torch.vtensor
  return %1 : !torch.vtensor
}
func.func private @callee(%x: !torch.vtensor) -> !torch.vtensor {
  %one = torch.constant.int 1
  %y = torch.aten.isnan %x : !torch.vtensor -> !torch.vtensor
  %rank = torch.aten.dim %y : !torch.vtensor -> !torch.int
  %c = torch.aten.eq.int %rank, %one : !torch.int, !torch.int -> !torch.bool
  %0 = torch.prim.If %c -> (!torch.vtensor) {
    torch.prim.If.yield %y : !torch.vtensor
  } else {
    torch.prim.If.yield %x : !torch.vtensor
  }
  return %0 : !torch.vtensor
}

// -----

// CHECK-LABEL: @a_written_argument
// CHECK-SAME: (%arg0: !torch.vtensor<[3],f32>) -> (!torch.vtensor<[3],f32> {linstock.role = "update", linstock.updates = 0 : i64})
// CHECK-NEXT: %[[NEW:.*]] = torch.aten.relu %arg0
// CHECK-NEXT: return %[[NEW]]
func.func @a_written_argument(%x: !torch.tensor<[3],f32>) {
  %0 = torch.aten.relu_ %x : !torch.tensor<[3],f32> -> !torch.tensor
  return
}

// -----

// CHECK-LABEL: @what_the_contract_allows
// CHECK-NEXT: torch.operator
// CHECK-NEXT: torch.aten.relu
func.func @what_the_contract_allows(%list: !torch.list<optional<vtensor>>, %text: !torch.str) -> !torch.vtensor {
  %0 = torch.operator "torch.mine.op"(%list, %text) : (!torch.list<optional<vtensor>>, !torch.str) -> !torch.vtensor<[2],f32>
  %1 = torch.aten.relu %0 : !torch.vtensor<[2],f32> -> !torch.vtensor
  return %1 : !torch.vtensor
}
