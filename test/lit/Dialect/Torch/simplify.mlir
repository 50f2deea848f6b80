// RUN: linstock-opt %s --canonicalize --cse | FileCheck %s

// CHECK-LABEL: @only_the_same_operator_merges
// CHECK-NEXT: %[[SIN:.*]] = torch.aten.sin
// CHECK-NEXT: %[[COS:.*]] = torch.aten.cos
// CHECK-NEXT: return %[[SIN]], %[[SIN]], %[[COS]]
func.func @only_the_same_operator_merges(%x: !torch.vtensor) -> (!torch.vtensor, !torch.vtensor, !torch.vtensor) {
  %0 = torch.aten.sin %x : !torch.vtensor -> !torch.vtensor
  %1 = torch.aten.sin %x : !torch.vtensor -> !torch.vtensor
  %2 = torch.aten.cos %x : !torch.vtensor -> !torch.vtensor
  return %0, %1, %2 : !torch.vtensor, !torch.vtensor, !torch.vtensor
}

// CHECK-LABEL: @effects_come_from_the_schema
// CHECK-NEXT: torch.aten.relu_
// CHECK-NEXT: torch.aten._assert_async
// CHECK-NEXT: torch.aten.poisson
// CHECK-NEXT: return
func.func @effects_come_from_the_schema(%x: !torch.vtensor, %none: !torch.none) {
  %0 = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor
  %1 = torch.aten.relu_ %x : !torch.vtensor -> !torch.vtensor
  torch.aten._assert_async %x : !torch.vtensor
  %2 = torch.aten.poisson %x, %none : !torch.vtensor, !torch.none -> !torch.vtensor
  return
}

// CHECK-LABEL: @static_sizes_fold
// CHECK: %[[BATCH:.*]] = torch.aten.size.int
// CHECK-NEXT: return %int9, %[[BATCH]]
func.func @static_sizes_fold(%x: !torch.vtensor<[?,3],f32>) -> (!torch.int, !torch.int) {
  %first = torch.constant.int 0
  %last = torch.constant.int -1
  %0 = torch.aten.size.int %x, %last : !torch.vtensor<[?,3],f32>, !torch.int -> !torch.int
  %1 = torch.aten.mul.int %0, %0 : !torch.int, !torch.int -> !torch.int
  %2 = torch.aten.size.int %x, %first : !torch.vtensor<[?,3],f32>, !torch.int -> !torch.int
  return %1, %2 : !torch.int, !torch.int
}
