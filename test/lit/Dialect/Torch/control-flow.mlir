// RUN: linstock-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @branches
func.func @branches(%c: !torch.bool, %x: !torch.vtensor<[2],f32>, %y: !torch.vtensor<[3],f32>) {
  // CHECK-NEXT: torch.prim.If %arg0 -> (!torch.vtensor<[?],f32>) {
  // CHECK-NEXT:   torch.prim.If.yield %arg1 : !torch.vtensor<[2],f32>
  // CHECK-NEXT: } else {
  %0 = torch.prim.If %c -> (!torch.vtensor<[?],f32>) {
    torch.prim.If.yield %x : !torch.vtensor<[2],f32>
  } else {
    torch.prim.If.yield %y : !torch.vtensor<[3],f32>
  }
  // CHECK: torch.prim.If %arg0 -> () {
  torch.prim.If %c -> () {
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  return
}

// CHECK-LABEL: @loops
func.func @loops(%n: !torch.int, %c: !torch.bool, %x: !torch.float) {
  // CHECK-NEXT: torch.prim.Loop %arg0, %arg1, init(%arg2) {
  // CHECK-NEXT: ^bb0(%arg3: !torch.int, %arg4: !torch.float):
  // CHECK-NEXT:   torch.prim.Loop.condition %arg1, iter(%arg4 : !torch.float)
  // CHECK-NEXT: } : (!torch.int, !torch.bool, !torch.float) -> !torch.float
  %0 = torch.prim.Loop %n, %c, init(%x) {
  ^bb0(%i: !torch.int, %carried: !torch.float):
    torch.prim.Loop.condition %c, iter(%carried : !torch.float)
  } : (!torch.int, !torch.bool, !torch.float) -> !torch.float
  // CHECK: torch.prim.Loop.condition %arg1, iter()
  torch.prim.Loop %n, %c, init() {
  ^bb0(%i: !torch.int):
    torch.prim.Loop.condition %c, iter()
  } : (!torch.int, !torch.bool) -> ()
  return
}

// -----

func.func @wrong_yield(%c: !torch.bool, %n: !torch.int) {
  // expected-error @+1 {{along control flow edge}}
  %0 = torch.prim.If %c -> (!torch.int) {
    torch.prim.If.yield %n : !torch.int
  } else {
    // expected-note @+1 {{region branch point}}
    torch.prim.If.yield %c : !torch.bool
  }
  return
}

// -----

func.func @no_trip_number(%n: !torch.int, %c: !torch.bool) {
  // expected-error @+1 {{needs a body whose first argument is a !torch.int}}
  torch.prim.Loop %n, %c, init() {
    torch.prim.Loop.condition %c, iter()
  } : (!torch.int, !torch.bool) -> ()
  return
}
