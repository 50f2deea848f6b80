// RUN: linstock-opt %s --torch-inline-global-slots | FileCheck %s --check-prefix=SLOTS
// RUN: linstock-opt %s --torch-inline-global-slots --torch-reduce-op-variants | FileCheck %s --check-prefix=VARIANTS
// RUN: linstock-opt %s --torch-inline-global-slots --torch-reduce-op-variants --torch-maximize-value-semantics | FileCheck %s --check-prefix=VALUES
// RUN: linstock-opt %s --torch-simplification-pipeline | FileCheck %s
// RUN: linstock-opt %s --torchscript-module-to-torch-backend-pipeline | FileCheck %s
// RUN: linstock-opt %s --torch-function-to-torch-backend-pipeline=decompose-complex-ops=false | FileCheck %s --check-prefix=WHOLE
// RUN: not linstock-opt %s --torch-lower-to-backend-contract=max-iterations=0 2>&1 | FileCheck %s --check-prefix=NEVER

// SLOTS-NOT: global_slot
// SLOTS: torch.tensor.literal
// SLOTS-NOT: global_slot

// VARIANTS: torch.aten.select.int {{.*}} -> !torch.tensor
// VARIANTS: torch.aten.mul.Tensor {{.*}} -> !torch.vtensor
// VARIANTS: torch.overwrite.tensor.contents

// VALUES-NOT: torch.overwrite
// VALUES: torch.aten.select_scatter
// VALUES-NOT: torch.overwrite

// CHECK-LABEL: @forward(%arg0: !torch.vtensor<[?,2],f32>) -> (!torch.vtensor<[?,2],f32>, !torch.vtensor<[2],f32>)
// CHECK: torch.aten.slice_scatter
// WHOLE: torch.aten.select_scatter
// NEVER: the backend contract allows no module state

torch.global_slot "private" @scale : !torch.tensor
torch.global_slot.module_initializer {
  %0 = torch.tensor.literal(dense<3.0> : tensor<2xf32>) : !torch.tensor
  torch.initialize.global_slots [@scale(%0 : !torch.tensor)]
}

func.func @forward(%x: !torch.tensor {torch.type_bound = !torch.vtensor<[?,2],f32>}) -> !torch.tuple<tensor, tensor> {
  %zero = torch.constant.int 0
  %scale = torch.global_slot.get @scale : !torch.tensor
  %y = torch.aten.tanh %x : !torch.tensor -> !torch.tensor
  %row = torch.aten.select.int %y, %zero, %zero : !torch.tensor, !torch.int, !torch.int -> !torch.tensor
  %0 = torch.aten.mul_.Tensor %row, %scale : !torch.tensor, !torch.tensor -> !torch.tensor
  %1 = torch.prim.TupleConstruct %y, %0 : !torch.tensor, !torch.tensor -> !torch.tuple<tensor, tensor>
  return %1 : !torch.tuple<tensor, tensor>
}
