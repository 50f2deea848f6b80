// RUN: linstock-opt %s | linstock-opt | FileCheck %s
// RUN: linstock-opt %s --emit-bytecode | linstock-opt | FileCheck %s

// CHECK: @types(!torch.vtensor, !torch.vtensor<*,f32>, !torch.vtensor<[?,3],unk>, !torch.vtensor<[],ui8>, !torch.list<optional<vtensor>>)
func.func private @types(!torch.vtensor, !torch.vtensor<*,f32>, !torch.vtensor<[?,3],unk>,
                         !torch.vtensor<[],ui8>, !torch.list<optional<vtensor>>)

// CHECK-LABEL: @constants
func.func @constants() {
  // CHECK-NEXT: %int-1 = torch.constant.int -1
  %0 = torch.constant.int -1
  // CHECK-NEXT: torch.constant.float 0xFFF0000000000000
  %1 = torch.constant.float 0xFFF0000000000000
  // CHECK-NEXT: %true = torch.constant.bool true
  %2 = torch.constant.bool true
  // CHECK-NEXT: %none = torch.constant.none
  %3 = torch.constant.none
  // CHECK-NEXT: torch.constant.device "cpu"
  %4 = torch.constant.device "cpu"
  // CHECK-NEXT: torch.vtensor.literal(dense<[1, 2]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %5 = torch.vtensor.literal(dense<[1, 2]> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  return
}

// CHECK-LABEL: @operators
func.func @operators(%x: !torch.vtensor<[?],f32>, %n: !torch.int) {
  // CHECK-NEXT: torch.symbolic_int "s0" {min_val = 2, max_val = 64} : !torch.int
  %s = torch.symbolic_int "s0" {min_val = 2, max_val = 64} : !torch.int
  // CHECK-NEXT: torch.bind_symbolic_shape %arg0, [%0], #map : !torch.vtensor<[?],f32>
  torch.bind_symbolic_shape %x, [%s], affine_map<()[s0] -> (s0 * 2)> : !torch.vtensor<[?],f32>
  // CHECK-NEXT: torch.aten.add.Scalar %arg0, %arg1, %arg1 : !torch.vtensor<[?],f32>, !torch.int, !torch.int -> !torch.vtensor
  %0 = torch.aten.add.Scalar %x, %n, %n : !torch.vtensor<[?],f32>, !torch.int, !torch.int -> !torch.vtensor
  // CHECK-NEXT: torch.aten._assert_async %1 : !torch.vtensor{{$}}
  torch.aten._assert_async %0 : !torch.vtensor
  // CHECK-NEXT: torch.operator "torch.mine.op"(%arg1) : (!torch.int) -> !torch.int
  %1 = torch.operator "torch.mine.op"(%n) : (!torch.int) -> !torch.int
  return
}
