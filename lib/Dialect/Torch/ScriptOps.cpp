#include "Dialect/Torch/TorchOps.h"

namespace mlir::linstock::torch {

static LogicalResult verifyAgreement(Operation *op, Type a, Type b) {
  if (areCompatible(a, b))
    return success();
  return op->emitOpError("has types that disagree: ") << a << " and " << b;
}

LogicalResult OverwriteOp::verify() {
  return verifyAgreement(*this, getValue().getType(),
                         getContents(getTarget().getType()));
}

LogicalResult TensorCastOp::verify() {
  return verifyAgreement(*this, getOperand().getType(), getType());
}

LogicalResult DerefineOp::verify() {
  return verifyAgreement(*this, getOperand().getType(), getType());
}

LogicalResult TupleConstructOp::verify() {
  auto given = llvm::to_vector(getElements().getTypes());
  return verifyAgreement(*this, TupleType::get(getContext(), given), getType());
}

LogicalResult TupleUnpackOp::verify() {
  auto taken = llvm::to_vector(getResultTypes());
  return verifyAgreement(*this, getTuple().getType(),
                         TupleType::get(getContext(), taken));
}

//===----------------------------------------------------------------------===//
// Module state
//===----------------------------------------------------------------------===//

static LogicalResult verifySlot(Operation *user, FlatSymbolRefAttr name,
                                Type type, SymbolTableCollection &symbols) {
  auto slot = symbols.lookupNearestSymbolFrom<SlotOp>(user, name);
  if (!slot)
    return user->emitOpError("names ") << name << ", which is not a slot";
  return verifyAgreement(user, type, slot.getTypeBound());
}

LogicalResult SlotGetOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifySlot(*this, getSlotAttr(), getType(), symbols);
}

LogicalResult SlotSetOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifySlot(*this, getSlotAttr(), getValue().getType(), symbols);
}

LogicalResult InitializerOp::verify() {
  Block &body = getBody().front();
  if (body.getNumArguments() || body.empty() ||
      !isa<InitializeSlotsOp>(body.back()))
    return emitOpError("needs a body that takes no arguments and ends with "
                       "torch.initialize.global_slots");
  return success();
}

LogicalResult
InitializeSlotsOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (getSlotSymNames().size() != getNumOperands())
    return emitOpError("needs one value for each slot");
  for (auto [name, type] : llvm::zip(getSlotSymNames(), getOperandTypes()))
    if (failed(verifySlot(*this, cast<FlatSymbolRefAttr>(name), type, symbols)))
      return failure();
  return success();
}

ParseResult InitializeSlotsOp::parse(OpAsmParser &parser,
                                     OperationState &state) {
  if (parser.parseOptionalAttrDict(state.attributes) || parser.parseLSquare())
    return failure();
  SmallVector<Attribute> names;
  while (parser.parseOptionalRSquare()) {
    StringAttr name;
    OpAsmParser::UnresolvedOperand value;
    Type type;
    if (parser.parseSymbolName(name) || parser.parseLParen() ||
        parser.parseOperand(value) || parser.parseColonType(type) ||
        parser.parseRParen() ||
        parser.resolveOperand(value, type, state.operands))
      return failure();
    names.push_back(FlatSymbolRefAttr::get(name));
  }
  state.addAttribute(getSlotSymNamesAttrName(state.name),
                     parser.getBuilder().getArrayAttr(names));
  return success();
}

void InitializeSlotsOp::print(OpAsmPrinter &printer) {
  printer.printOptionalAttrDict((*this)->getAttrs(), getAttributeNames());
  printer << " [";
  for (auto [name, value] : llvm::zip(getSlotSymNames(), getValues())) {
    printer.printNewline();
    printer << "  " << name << '(' << value << " : " << value.getType() << ')';
  }
  printer.printNewline();
  printer << ']';
}

} // namespace mlir::linstock::torch
