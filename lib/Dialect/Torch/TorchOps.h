#ifndef LINSTOCK_DIALECT_TORCH_TORCHOPS_H
#define LINSTOCK_DIALECT_TORCH_TORCHOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/Torch/TorchDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "Dialect/Torch/TorchTypes.h.inc"

#define GET_OP_CLASSES
#include "Dialect/Torch/TorchOps.h.inc"

#endif // LINSTOCK_DIALECT_TORCH_TORCHOPS_H
