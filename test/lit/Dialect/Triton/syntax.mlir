// RUN: linstock-opt %s | linstock-opt | FileCheck %s

// CHECK-LABEL: tt.func public @memory(
// CHECK-SAME: !tt.ptr<f32> {tt.divisibility = 16 : i32}, {{.*}} !tt.ptr<i32, "constant">
tt.func public @memory(%p: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %q: !tt.ptr<i32, "constant">,
                       %x: f32, %mask: i1) attributes {noinline = false} {
  // CHECK: tt.load %{{.*}}, %{{.*}}, %arg2 {isVolatile = true} : !tt.ptr<f32>
  %0 = tt.load %p, %mask, %x cacheModifier = ca evictionPolicy = evict_last {isVolatile = true} : !tt.ptr<f32>
  // CHECK: tt.load %arg1 {cachePolicy = "cache_policy<cache_modifier = ca>"} :
  %1 = tt.load %q {cachePolicy = #tt.cache_policy<cache_modifier = ca>} : !tt.ptr<i32, "constant">
  // CHECK: tt.store %arg0, %0 : !tt.ptr<f32>
  tt.store %p, %0 cacheModifier = wb : !tt.ptr<f32>
  // CHECK: tt.atomic_rmw fadd, relaxed, gpu, %arg0, %arg2, %arg3 : (!tt.ptr<f32>, f32, i1) -> f32
  %2 = tt.atomic_rmw fadd, relaxed, gpu, %p, %x, %mask : (!tt.ptr<f32>, f32, i1) -> f32
  // CHECK: tt.atomic_cas acq_rel, sys, %arg0, %arg2, %2 :
  %3 = tt.atomic_cas acq_rel, sys, %p, %x, %2 : (!tt.ptr<f32>, f32, f32) -> f32
  // CHECK: tt.atomic_load acquire, gpu, %arg0, %arg3 :
  %4 = tt.atomic_load acquire, gpu, %p, %mask : (!tt.ptr<f32>, i1) -> f32
  // CHECK: tt.atomic_store release, gpu, %arg0, %4, %arg3 : !tt.ptr<f32>
  tt.atomic_store release, gpu, %p, %4, %mask : !tt.ptr<f32>
  // CHECK: ttg.barrier all
  ttg.barrier all
  tt.return
}

// CHECK-LABEL: tt.func private @blocks(
tt.func private @blocks(%x: tensor<4x8xf32>, %sum: tensor<4x4xf32>) -> tensor<4xf16> {
  // CHECK: tt.trans %arg0 {order = array<i32: 1, 0>} : tensor<4x8xf32> -> tensor<8x4xf32>
  %0 = tt.trans %x {order = array<i32: 1, 0>} : tensor<4x8xf32> -> tensor<8x4xf32>
  // CHECK: tt.dot %arg0, %0, %arg1, inputPrecision = tf32 : tensor<4x8xf32> * tensor<8x4xf32> ->
  %1 = tt.dot %x, %0, %sum, inputPrecision = tf32 : tensor<4x8xf32> * tensor<8x4xf32> -> tensor<4x4xf32>
  // CHECK: "tt.reduce"(%1) <{axis = 1 : i32}>
  %2 = "tt.reduce"(%1) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<4x4xf32>) -> tensor<4xf32>
  // CHECK: tt.fp_to_fp %2, rounding = rtz : tensor<4xf32> -> tensor<4xf16>
  %3 = tt.fp_to_fp %2, rounding = rtz : tensor<4xf32> -> tensor<4xf16>
  tt.return %3 : tensor<4xf16>
}
