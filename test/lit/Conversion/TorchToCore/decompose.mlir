// RUN: linstock-opt %s --torch-lower-to-backend-contract | FileCheck %s
// RUN: linstock-opt %s --torch-lower-to-backend-contract=backend-legal-ops=aten.linear,torch.aten.amax | FileCheck %s --check-prefix=LEGAL
// RUN: linstock-opt %s --torch-lower-to-backend-contract=decompose=false | FileCheck %s --check-prefix=WHOLE
// RUN: not linstock-opt %s --torch-lower-to-backend-contract=backend-legal-ops=aten.lineal 2>&1 | FileCheck %s --check-prefix=TYPO

// TYPO: no operator has the name 'aten.lineal'

// New ops get their types from their lowerings.
// CHECK-LABEL: @linear
// CHECK: torch.aten.transpose.int {{.*}} -> !torch.vtensor<[3,4],f32>
// CHECK-NEXT: torch.aten.mm {{.*}} -> !torch.vtensor<[?,4],f32>
// CHECK-NEXT: torch.aten.add.Tensor {{.*}} -> !torch.vtensor<[?,4],f32>
// LEGAL: torch.aten.linear
// WHOLE: torch.aten.linear
func.func @linear(%x: !torch.vtensor<[?,3],f32>, %w: !torch.vtensor<[4,3],f32>, %b: !torch.vtensor<[4],f32>) -> !torch.vtensor<[?,4],f32> {
  %0 = torch.aten.linear %x, %w, %b : !torch.vtensor<[?,3],f32>, !torch.vtensor<[4,3],f32>, !torch.vtensor<[4],f32> -> !torch.vtensor<[?,4],f32>
  return %0 : !torch.vtensor<[?,4],f32>
}

// An op with no rule stays, and does not stop those after it.
// CHECK-LABEL: @softmax
// CHECK: torch.operator "torch.mine.op"
// CHECK-NEXT: torch.aten.to.dtype {{.*}} -> !torch.vtensor<[?,3],f32>
// CHECK: torch.aten.max.dim {{.*}} -> !torch.vtensor<[?,1],f32>, !torch.vtensor<[?,1],si64>
// CHECK: torch.aten.div.Tensor
// CHECK-NEXT: torch.aten.to.dtype {{.*}} -> !torch.vtensor<[?,3],bf16>
// LEGAL: torch.aten.amax {{.*}} -> !torch.vtensor<[?,1],f32>
// LEGAL-NOT: torch.aten.max.dim
// WHOLE: torch.aten.softmax.int
func.func @softmax() -> !torch.vtensor<[?,3],bf16> {
  %dim = torch.constant.int -1
  %none = torch.constant.none
  %x = torch.operator "torch.mine.op"() : () -> !torch.vtensor<[?,3],bf16>
  %0 = torch.aten.softmax.int %x, %dim, %none : !torch.vtensor<[?,3],bf16>, !torch.int, !torch.none -> !torch.vtensor<[?,3],bf16>
  return %0 : !torch.vtensor<[?,3],bf16>
}
