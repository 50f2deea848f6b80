#include "Dialect/Torch/TorchOps.h"

using namespace mlir;
using namespace mlir::linstock::torch;

/// `%int1`, `%true`, `%none`: a reader need not look a constant up.
static std::string nameConstant(StringRef kind, Attribute value) {
  if (auto flag = dyn_cast<BoolAttr>(value))
    return flag.getValue() ? "true" : "false";
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return (kind + Twine(integer.getInt())).str();
  return kind.str();
}

#include "Dialect/Torch/TorchDialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/Torch/TorchOps.cpp.inc"

void TorchDialect::initialize() {
  registerTypes();
  registerAtenOps();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Torch/TorchOps.cpp.inc"
      >();
}

Operation *TorchDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  if (isa<BoolType>(type))
    return ConstantBoolOp::create(builder, loc, type, cast<BoolAttr>(value));
  if (isa<IntType>(type))
    return ConstantIntOp::create(builder, loc, type, cast<IntegerAttr>(value));
  return nullptr;
}

OpFoldResult LiteralOp::fold(FoldAdaptor) { return getValue(); }

LogicalResult LiteralOp::verify() {
  ShapedType data = getValue().getShapedType();
  if (getType() != ValueTensorType::get(getContext(), true, data.getShape(),
                                        data.getElementType()))
    return emitOpError("has a value of type ")
           << data << ", which does not match " << getType();
  return success();
}

LogicalResult BindSymbolicShapeOp::verify() {
  AffineMap map = getShape();
  if (map.getNumDims() != 0 || map.getNumSymbols() != getSymbols().size())
    return emitOpError("needs a map with one symbol for each operand");
  if (map.getNumResults() != getTensor().getType().getShape().size())
    return emitOpError("needs one size for each dimension");
  if (!llvm::all_of(getSymbols(), [](Value symbol) {
        return symbol.getDefiningOp<SymbolicIntOp>();
      }))
    return emitOpError("needs symbols that come from torch.symbolic_int");
  return success();
}
