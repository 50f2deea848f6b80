#ifndef LINSTOCK_CONVERSION_TORCHTOCONTRACT_REFINEMENT_H
#define LINSTOCK_CONVERSION_TORCHTOCONTRACT_REFINEMENT_H

#include "Dialect/Torch/Transforms/Transforms.h"

namespace mlir::linstock::torch {

/// Gives every value the most precise type that can be found, and folds what
/// that decides.
void refineTypes(func::FuncOp function, Obstacles &obstacles);

} // namespace mlir::linstock::torch

#endif // LINSTOCK_CONVERSION_TORCHTOCONTRACT_REFINEMENT_H
