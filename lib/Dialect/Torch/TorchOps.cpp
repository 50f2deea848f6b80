#include "Dialect/Torch/TorchOps.h"

#include "Dialect/Torch/Aliases.h"

#include "mlir/Transforms/InliningUtils.h"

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

namespace {

struct InlineEverything : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace

void TorchDialect::initialize() {
  addInterfaces<InlineEverything>();
  registerTypes();
  registerAtenOps();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Torch/TorchOps.cpp.inc"
      >();
}

OpFoldResult LiteralOp::fold(FoldAdaptor) { return getValue(); }

static LogicalResult verifyLiteral(Operation *op, ElementsAttr value) {
  Type type = op->getResult(0).getType();
  if (!meet(getContents(type), getLiteralType(value)))
    return op->emitOpError("has a value of type ")
           << value.getType() << ", which does not match " << type;
  return success();
}

LogicalResult LiteralOp::verify() { return verifyLiteral(*this, getValue()); }

LogicalResult MutableLiteralOp::verify() {
  return verifyLiteral(*this, getValue());
}

void ListConstructOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!isIntact(getResult()))
    effects.emplace_back(MemoryEffects::Allocate::get(), (*this)->getResult(0));
}

void ListUnpackOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!isIntact(getList()))
    effects.emplace_back(MemoryEffects::Read::get());
}

LogicalResult BindSymbolicShapeOp::verify() {
  AffineMap map = getShape();
  if (map.getNumDims() != 0 || map.getNumSymbols() != getSymbols().size())
    return emitOpError("needs a map with one symbol for each operand");
  ValueTensorType type = getTensor().getType();
  if (type.getRanked() && map.getNumResults() != type.getShape().size())
    return emitOpError("needs one size for each dimension");
  if (!llvm::all_of(getSymbols(), [](Value symbol) {
        return symbol.getDefiningOp<SymbolicIntOp>();
      }))
    return emitOpError("needs symbols that come from torch.symbolic_int");
  return success();
}
