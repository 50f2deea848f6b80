// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3+avxvnni after=encode quantize=int8' -o /dev/null \
// RUN:   | FileCheck %s --check-prefixes=CHECK,INT8
// RUN: linstock-opt %s --split-input-file --print-nests='target=x86-64-v3+avxvnni after=encode quantize=int4' -o /dev/null \
// RUN:   | FileCheck %s --check-prefixes=CHECK,INT4
// RUN: linstock-opt %s --split-input-file --print-nests='target=aarch64 after=encode quantize=int8' -o /dev/null \
// RUN:   | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: not linstock-opt %s --split-input-file --linalg-to-tiles=quantize=int3 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: unknown format 'int3': choose f16, bf16, int8 or int4

// Activations are quantised only where an instruction makes that pay.
// CHECK-LABEL: buffer arg0: f32[24, 256]
// INT8: // s8 in groups of 128 x s8, on vpdpbusd
// INT4: // s8 in groups of 32 x s4 in groups of 32, on vpdpbusd
// NEON: // float x s8, in floats
func.func @wide(%x: tensor<24x256xf32>) -> tensor<24x96xf32> {
  %w = arith.constant dense_resource<weight> : tensor<256x96xf32>
  %zeros = arith.constant dense<0.0> : tensor<24x96xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<24x256xf32>, tensor<256x96xf32>)
      outs(%zeros : tensor<24x96xf32>) -> tensor<24x96xf32>
  return %0 : tensor<24x96xf32>
}

// -----

// Nor does it pay for so few columns.
// CHECK-LABEL: buffer arg0: f32[24, 128]
// INT8: // float x s8, in floats
func.func @narrow(%x: tensor<24x128xf32>) -> tensor<24x16xf32> {
  %w = arith.constant dense_resource<weight> : tensor<128x16xf32>
  %zeros = arith.constant dense<0.0> : tensor<24x16xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<24x128xf32>, tensor<128x16xf32>)
      outs(%zeros : tensor<24x16xf32>) -> tensor<24x16xf32>
  return %0 : tensor<24x16xf32>
}
