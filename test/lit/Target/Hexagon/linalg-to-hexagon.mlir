// RUN: linstock-opt %s --split-input-file --linalg-to-tiles=target=hexagon-v73 -o %t
// RUN: FileCheck %s --check-prefix=TILES < %t
// RUN: linstock-opt %t --split-input-file --hexagon-bufferize --hexagon-double-buffer \
// RUN:   | FileCheck %s --check-prefix=DMA
// RUN: split-file %s %t.d
// RUN: linstock-opt %t.d/product.mlir --linalg-to-hexagon=target=hexagon-v79 \
// RUN:   | mlir-translate --mlir-to-llvmir | llc --relocation-model=pic --filetype=obj -o %t.o
// RUN: llvm-objdump -d --mcpu=hexagonv79 --mattr=+hvxv79 %t.o | FileCheck %s --check-prefix=OBJECT
// RUN: not linstock-opt %t.d/product.mlir --linalg-to-hexagon=target=aarch64 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OTHER

// OTHER: 'aarch64' is not a Hexagon

//--- product.mlir

// The packed operand is read through a blocked tensor.
// TILES-LABEL: func private @contraction
// TILES:         %[[PANELS:.*]] = hexagon.fetch {{.*}} : !hexagon.blocked<{{[0-9]+}} x i32>
// TILES:         %[[WORDS:.*]] = hexagon.read %[[PANELS]]
// TILES:         tile.dot "vrmpy.u8s8" %{{.*}}, %[[WORDS]]

// OBJECT: += vrmpy(v{{[0-9]+}}.ub,v{{[0-9]+}}.b)
func.func @product(%a: tensor<32x64xi8>, %b: tensor<64x64xi8>, %c: tensor<32x64xi32>) -> tensor<32x64xi32> {
  %sum = linalg.matmul ins(%a, %b : tensor<32x64xi8>, tensor<64x64xi8>) outs(%c : tensor<32x64xi32>) -> tensor<32x64xi32>
  return %sum : tensor<32x64xi32>
}

//--- exp.mlir
// -----

// TILES: math.exp {{.*}} : tensor<1x128xf32>

// The next block's DMA starts before the work on this one.
// DMA-LABEL: func private @contraction
// DMA-LABEL: func private @elementwise
// DMA:         hexagon.vtcm
// DMA:         hexagon.dma_start
// DMA:         scf.for
// DMA:           %[[HAS_NEXT:.*]] = arith.cmpi slt
// DMA:           scf.if %[[HAS_NEXT]]
// DMA:             hexagon.dma_start
// DMA:           %[[PENDING:.*]] = arith.select %[[HAS_NEXT]]
// DMA:           hexagon.dma_wait %[[PENDING]]
// DMA:           math.exp
func.func @exp(%x: tensor<1048576xf32>) -> tensor<1048576xf32> {
  %empty = tensor.empty() : tensor<1048576xf32>
  %y = linalg.exp ins(%x : tensor<1048576xf32>) outs(%empty : tensor<1048576xf32>) -> tensor<1048576xf32>
  return %y : tensor<1048576xf32>
}
