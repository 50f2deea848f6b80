#ifndef LINSTOCK_DIALECT_TORCH_BRIDGEOPS_H
#define LINSTOCK_DIALECT_TORCH_BRIDGEOPS_H

#include "Dialect/Torch/TorchOps.h"

#include "Dialect/Torch/BridgeDialect.h.inc"

#define GET_OP_CLASSES
#include "Dialect/Torch/BridgeOps.h.inc"

#endif // LINSTOCK_DIALECT_TORCH_BRIDGEOPS_H
