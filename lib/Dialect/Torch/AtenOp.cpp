#include "Dialect/Torch/AtenOp.h"

#include "Dialect/Torch/TorchOps.h"

namespace mlir::linstock::torch {
namespace {

/// `AtenOp` under one of its names. A TypeID of its own makes it a distinct op
/// to MLIR, which dynamic ops are too, but CSE never merges those.
struct NamedModel : RegisteredOperationName::Model<AtenOp> {
  NamedModel(Dialect *dialect, StringRef operatorName, TypeID id)
      : Model(dialect) {
    name = StringAttr::get(dialect->getContext(), "torch." + operatorName);
    typeID = id;
  }
};

} // namespace

void TorchDialect::registerAtenOps() {
  for (StringRef name : Schema::all().keys())
    RegisteredOperationName::insert(
        std::make_unique<NamedModel>(this, name, atenTypeIDs.allocate()), {});
}

ParseResult AtenOp::parse(OpAsmParser &parser, OperationState &state) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  if (parser.parseOperandList(operands) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColon())
    return failure();
  if (operands.empty())
    return parser.parseTypeList(state.types);
  return failure(parser.parseTypeList(types) ||
                 parser.resolveOperands(operands, types, loc, state.operands) ||
                 (succeeded(parser.parseOptionalArrow()) &&
                  parser.parseTypeList(state.types)));
}

void AtenOp::print(OpAsmPrinter &printer) {
  if (getNumOperands() > 0)
    printer << ' ' << getOperands();
  printer.printOptionalAttrDict((*this)->getAttrs());
  printer << " : " << getOperandTypes();
  if (getNumOperands() > 0 && getNumResults() > 0)
    printer << " -> ";
  printer << getResultTypes();
}

LogicalResult AtenOp::verify() {
  const Schema &schema = getSchema();
  auto mismatch = [&] {
    InFlightDiagnostic error = emitOpError();
    error.attachNote() << "its schema is " << schema.text;
    return error;
  };
  auto check = [&](StringRef kind, ArrayRef<Parameter> parameters,
                   TypeRange types) -> LogicalResult {
    if (parameters.size() != types.size())
      return mismatch() << "needs " << parameters.size() << ' ' << kind
                        << "s, but has " << types.size();
    for (auto [position, parameter, type] : llvm::enumerate(parameters, types))
      if (!parameter.accepts(type))
        return mismatch() << kind << " #" << position << " must be "
                          << parameter.type << ", but is " << type;
    return success();
  };
  if (failed(check("operand", schema.operands, getOperandTypes())))
    return failure();
  return check("result", schema.results, getResultTypes());
}

/// Folds static sizes, and arithmetic on them.
LogicalResult AtenOp::fold(ArrayRef<Attribute> operands,
                           SmallVectorImpl<OpFoldResult> &results) {
  auto last = operands.size() == 2 ? dyn_cast_or_null<IntegerAttr>(operands[1])
                                   : nullptr;
  if (!last)
    return failure();
  auto yield = [&](const APInt &value) {
    results.push_back(IntegerAttr::get(last.getType(), value));
    return success();
  };

  StringRef name = getOperatorName();
  if (name == "aten.size.int") {
    ArrayRef<int64_t> shape =
        cast<ValueTensorType>(getOperand(0).getType()).getShape();
    int64_t dim = last.getInt() + (last.getInt() < 0 ? std::ssize(shape) : 0);
    if (dim >= 0 && dim < std::ssize(shape) && ShapedType::isStatic(shape[dim]))
      return yield(APInt(64, shape[dim]));
  } else if (auto first = dyn_cast_or_null<IntegerAttr>(operands[0])) {
    if (name == "aten.add.int")
      return yield(first.getValue() + last.getValue());
    if (name == "aten.sub.int")
      return yield(first.getValue() - last.getValue());
    if (name == "aten.mul.int")
      return yield(first.getValue() * last.getValue());
  }
  return failure();
}

void AtenOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getSchema().hasSideEffects)
    effects.emplace_back(MemoryEffects::Write::get());
}

} // namespace mlir::linstock::torch
