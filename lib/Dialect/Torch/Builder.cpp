#include "Dialect/Torch/Builder.h"

#include "Dialect/Torch/TorchOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::linstock::torch {

/// Reads a default value in a schema. A missing one is None, which the op's
/// verifier rejects where it is wrong.
static Argument parseDefault(StringRef text) {
  if (text == "True" || text == "False")
    return text == "True";
  if (int64_t integer = 0; !text.getAsInteger(10, integer))
    return integer;
  if (double real = 0; !text.getAsDouble(real))
    return real;
  if (text.starts_with('"'))
    return text.trim('"');
  if (!text.consume_front("[") || !text.consume_back("]"))
    return std::nullopt;
  Arguments elements;
  if (!text.empty())
    for (StringRef element : llvm::split(text, ','))
      elements.push_back(parseDefault(element.trim()));
  return elements;
}

static Argument getDefault(const Parameter &parameter) {
  Argument value = parseDefault(parameter.defaultValue);
  // `int[2] stride=1` stands for a list.
  if (parameter.type.ends_with(']') && std::holds_alternative<int64_t>(value))
    return Arguments{value};
  return value;
}

static Type getElementType(MLIRContext *context, ValueRange elements) {
  Type tensor = ValueTensorType::get(context);
  if (llvm::any_of(elements.getTypes(), llvm::IsaPred<torch::NoneType>))
    return OptionalType::get(context, tensor);
  if (elements.empty())
    return IntType::get(context);
  return getContents(elements[0].getType()) ? tensor : elements[0].getType();
}

Value TorchBuilder::materialize(const Argument &argument) {
  if (const auto *given = std::get_if<Value>(&argument))
    return *given;
  if (const auto *flag = std::get_if<bool>(&argument))
    return ConstantBoolOp::create(*this, getType<BoolType>(), *flag);
  if (const auto *integer = std::get_if<int64_t>(&argument))
    return ConstantIntOp::create(*this, getType<IntType>(), *integer);
  if (const auto *real = std::get_if<double>(&argument))
    return ConstantFloatOp::create(*this, getType<FloatType>(), APFloat(*real));
  if (const auto *text = std::get_if<StringRef>(&argument))
    return ConstantStrOp::create(*this, getType<StringType>(), *text);
  const auto *list = std::get_if<Arguments>(&argument);
  if (!list)
    return ConstantNoneOp::create(*this, getType<NoneType>());
  auto values = llvm::map_to_vector(
      *list, [&](const Argument &element) { return materialize(element); });
  return ListConstructOp::create(
      *this, getType<ListType>(getElementType(context, values)), values);
}

static Type getResultType(MLIRContext *context, StringRef declared) {
  if (declared.consume_back("[]"))
    return ListType::get(context, getResultType(context, declared));
  return llvm::StringSwitch<Type>(declared)
      .Cases({"int", "SymInt"}, IntType::get(context))
      .Case("float", FloatType::get(context))
      .Case("bool", BoolType::get(context))
      .Case("Scalar", NumberType::get(context))
      .Default(ValueTensorType::get(context));
}

AtenOp TorchBuilder::make(StringRef name, ArrayRef<Argument> arguments) {
  StringRef prefix = Schema::lookup(name) ? "torch." : "torch.aten.";
  OperationState state(getLoc(), (prefix + name).str());
  const Schema *schema = Schema::lookup(state.name.getStringRef());
  assert(schema && "no operator has this name");
  for (auto [position, parameter] : llvm::enumerate(schema->operands))
    state.addOperands(materialize(position < arguments.size()
                                      ? arguments[position]
                                      : getDefault(parameter)));
  for (const Parameter &result : schema->results)
    state.addTypes(getResultType(context, result.type));
  return llvm::cast<AtenOp>(OpBuilder::create(state));
}

Value TorchBuilder::cast(Value value, Type type) {
  Type from = value.getType();
  if (from == type)
    return value;
  if (getContents(from) && getContents(type))
    return TensorCastOp::create(*this, type, value);
  if (!isa<OptionalType, NumberType, AnyType>(from))
    return DerefineOp::create(*this, type, value);
  Value narrowed = call("prim.unchecked_cast", {value});
  narrowed.setType(type);
  return narrowed;
}

} // namespace mlir::linstock::torch
