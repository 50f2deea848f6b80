// RUN: linstock-opt %s --torch-backend-to-core-pipeline --split-input-file --verify-diagnostics | FileCheck %s

!v = !torch.vtensor<[?],f32>

// A loop that only counts is an scf.for. A size that each trip keeps is the one from before it, and
// an index that the count bounds is not checked.
// CHECK-LABEL: @counted
// CHECK: %[[N:.*]] = tensor.dim %arg0
// CHECK: %[[LAST:.*]] = scf.for %[[I:.*]] = %{{.*}} to %[[N]]
// CHECK-NOT: {{tensor.dim|assert}}
// CHECK: core.slice %arg0 at[%[[I]]]
// CHECK-NOT: {{tensor.dim|assert}}
// CHECK: core.slice %[[LAST]] {{.*}} -> tensor<?xf32>{%[[N]]}
func.func @counted(%x: !v) -> !v {
  %true = torch.constant.bool true
  %0 = torch.constant.int 0
  %n = torch.aten.size.int %x, %0 : !v, !torch.int -> !torch.int
  %last = torch.prim.Loop %n, %true, init(%x) {
  ^bb0(%i: !torch.int, %y: !v):
    %e = torch.aten.select.int %x, %0, %i : !v, !torch.int, !torch.int -> !torch.vtensor<[],f32>
    %next = torch.aten.mul.Tensor %y, %e : !v, !torch.vtensor<[],f32> -> !v
    torch.prim.Loop.condition %true, iter(%next : !v)
  } : (!torch.int, !torch.bool, !v) -> !v
  return %last : !v
}

// -----

!v = !torch.vtensor<[2,3],f32>

// A check stays in its branch, even one that always fails.
// CHECK-LABEL: @failing_branch
// CHECK-NOT: cf.assert
// CHECK: scf.if
// CHECK: cf.assert %false, "the sizes of two tensors must match
// CHECK: } else {
// CHECK-NEXT: scf.yield %arg0
func.func @failing_branch(%x: !v, %c: !torch.bool) -> !v {
  %0 = torch.prim.If %c -> (!v) {
    %1 = torch.aten.matmul %x, %x : !v, !v -> !v
    torch.prim.If.yield %1 : !v
  } else {
    torch.prim.If.yield %x : !v
  }
  return %0 : !v
}

// -----

// A size from data is checked before it is used, and a bad one is a RuntimeError.
// CHECK-LABEL: @size_from_data
// CHECK: tensor.extract
// CHECK: %[[N:.*]] = arith.index_cast
// CHECK: cf.assert {{.*}} "a size must not be negative" {linstock.error = "runtime"}
// CHECK: core.broadcast {{.*}} -> tensor<?xi64>{%[[N]]}
func.func @size_from_data(%x: !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],si64> {
  %n = torch.aten.item %x : !torch.vtensor<[1],si64> -> !torch.int
  %size = torch.prim.ListConstruct %n : (!torch.int) -> !torch.list<int>
  %0 = torch.aten.broadcast_to %x, %size : !torch.vtensor<[1],si64>, !torch.list<int> -> !torch.vtensor<[?],si64>
  return %0 : !torch.vtensor<[?],si64>
}

// -----

!v = !torch.vtensor<[2,2],f32>

func.func @refusal_inside(%x: !v, %c: !torch.bool) -> !v {
  %0 = torch.prim.If %c -> (!v) {
    // expected-error @+2 {{cannot compile mine.op}}
    // expected-note @+1 {{write it with other operators}}
    %1 = torch.operator "torch.mine.op"(%x) : (!v) -> !v
    torch.prim.If.yield %1 : !v
  } else {
    torch.prim.If.yield %x : !v
  }
  return %0 : !v
}

// -----

!v = !torch.vtensor<[2,2],f32>

func.func @unknown_layout(%x: !v, %n: !torch.int) -> !torch.vtensor<[?],f32> {
  %size = torch.prim.ListConstruct %n : (!torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %t = torch.aten.t %x : !v -> !v
  // expected-error @+2 {{the layout of its operand in memory is not known}}
  // expected-note @+1 {{flattened clone}}
  %0 = torch.aten.as_strided %t, %size, %size, %none : !v, !torch.list<int>, !torch.list<int>, !torch.none -> !torch.vtensor<[?],f32>
  return %0 : !torch.vtensor<[?],f32>
}
