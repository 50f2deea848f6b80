// RUN: linstock-opt %s | linstock-opt | FileCheck %s
// RUN: linstock-opt %s --emit-bytecode | linstock-opt | FileCheck %s

// CHECK: @types(!torch.tensor, !torch.tensor<[2,?],!torch.qint8>, !torch.vtensor<*,!torch.quint8>, !torch.tuple<>, !torch.tuple<int, optional<tensor<[1],unk>>>, !torch.number, !torch.any, !torch.Generator)
func.func private @types(!torch.tensor, !torch.tensor<[2,?],!torch.qint8>, !torch.vtensor<*,!torch.quint8>, !torch.tuple<>,
                         !torch.tuple<int, optional<tensor<[1],unk>>>, !torch.number, !torch.any, !torch.Generator)

// CHECK: torch.global_slot "private" @weight : !torch.tensor
torch.global_slot "private" @weight : !torch.tensor
torch.global_slot.module_initializer {
  // CHECK: torch.tensor.literal(dense<1.000000e+00> : tensor<2xf32>) : !torch.tensor
  %0 = torch.tensor.literal(dense<1.0> : tensor<2xf32>) : !torch.tensor
  // CHECK-NEXT: torch.initialize.global_slots [
  // CHECK-NEXT: @weight(%0 : !torch.tensor)
  torch.initialize.global_slots [@weight(%0 : !torch.tensor)]
}

// CHECK-LABEL: @mutation
func.func @mutation(%x: !torch.vtensor<[2],f32>) {
  // CHECK-NEXT: torch.copy.to_tensor %arg0 : !torch.tensor<[2],f32>
  %0 = torch.copy.to_tensor %x : !torch.tensor<[2],f32>
  // CHECK-NEXT: torch.copy.to_vtensor %0 : !torch.vtensor<[2],f32>
  %1 = torch.copy.to_vtensor %0 : !torch.vtensor<[2],f32>
  // CHECK-NEXT: torch.overwrite.tensor.contents %1 overwrites %0 : !torch.vtensor<[2],f32>, !torch.tensor<[2],f32>
  torch.overwrite.tensor.contents %1 overwrites %0 : !torch.vtensor<[2],f32>, !torch.tensor<[2],f32>
  // CHECK-NEXT: torch.global_slot.get @weight : !torch.tensor
  %2 = torch.global_slot.get @weight : !torch.tensor
  // CHECK-NEXT: torch.tensor_static_info_cast %0 : !torch.tensor<[2],f32> to !torch.tensor
  %3 = torch.tensor_static_info_cast %0 : !torch.tensor<[2],f32> to !torch.tensor
  // CHECK-NEXT: torch.global_slot.set @weight = %3 : !torch.tensor
  torch.global_slot.set @weight = %3 : !torch.tensor
  return
}

// CHECK-LABEL: @python
func.func @python(%n: !torch.int, %text: !torch.str) {
  // CHECK-NEXT: torch.derefine %arg0 : !torch.int to !torch.optional<int>
  %0 = torch.derefine %n : !torch.int to !torch.optional<int>
  // CHECK-NEXT: torch.prim.unchecked_cast %0 : !torch.optional<int> -> !torch.int
  %1 = torch.prim.unchecked_cast %0 : !torch.optional<int> -> !torch.int
  // CHECK-NEXT: torch.prim.TupleConstruct %1, %arg1 : !torch.int, !torch.str -> !torch.tuple<int, str>
  %2 = torch.prim.TupleConstruct %1, %text : !torch.int, !torch.str -> !torch.tuple<int, str>
  // CHECK-NEXT: torch.prim.TupleUnpack %2 : !torch.tuple<int, str> -> !torch.int, !torch.str
  %3:2 = torch.prim.TupleUnpack %2 : !torch.tuple<int, str> -> !torch.int, !torch.str
  // CHECK-NEXT: torch.aten.format(%arg1, %arg0) : !torch.str, !torch.int -> !torch.str
  %4 = torch.aten.format(%text, %n) : !torch.str, !torch.int -> !torch.str
  // CHECK-NEXT: torch.prim.Print(%4) : !torch.str
  torch.prim.Print(%4) : !torch.str
  // CHECK-NEXT: torch.prim.Uninitialized : !torch.tensor
  %5 = torch.prim.Uninitialized : !torch.tensor
  return
}

// CHECK-LABEL: @bridge
func.func @bridge(%x: tensor<2xi8>, %n: i64) {
  // CHECK-NEXT: torch_c.from_builtin_tensor %arg0 : tensor<2xi8> -> !torch.vtensor<[2],ui8>
  %0 = torch_c.from_builtin_tensor %x : tensor<2xi8> -> !torch.vtensor<[2],ui8>
  // CHECK-NEXT: torch_c.to_builtin_tensor %0 : !torch.vtensor<[2],ui8> -> tensor<2xi8>
  %1 = torch_c.to_builtin_tensor %0 : !torch.vtensor<[2],ui8> -> tensor<2xi8>
  // CHECK-NEXT: torch_c.from_i64 %arg1
  %2 = torch_c.from_i64 %n
  return
}
