#include "Dialect/Torch/BridgeOps.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::linstock;
using namespace mlir::linstock::torch_c;

/// A value that crosses the bridge and comes back is itself.
template <typename Inverse>
static Value cancel(Operation *op) {
  auto inverse = op->getOperand(0).getDefiningOp<Inverse>();
  if (inverse && inverse.getOperand().getType() == op->getResult(0).getType())
    return inverse.getOperand();
  return nullptr;
}

#include "Dialect/Torch/BridgeDialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/Torch/BridgeOps.cpp.inc"

void BridgeDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/Torch/BridgeOps.cpp.inc"
      >();
}

static LogicalResult verifyShapes(Operation *op, torch::ValueTensorType ours,
                                  TensorType builtin) {
  if (ours.getRanked() && builtin.hasRank() &&
      failed(verifyCompatibleShape(ours.getShape(), builtin.getShape())))
    return op->emitOpError("can't change a tensor's shape");
  return success();
}

LogicalResult ToTensorOp::verify() {
  return verifyShapes(*this, getOperand().getType(), getType());
}

LogicalResult FromTensorOp::verify() {
  return verifyShapes(*this, getType(), getOperand().getType());
}
