#include "Conversion/TorchToCore/Rewrite.h"

#include "Conversion/TorchToCore/Interpreter.h"

namespace mlir::linstock::torch {

static Argument getDefault(const Parameter &parameter) {
  StringRef text = parameter.defaultValue;
  if (text == "None")
    return std::nullopt;
  if (text == "True" || text == "False")
    return text == "True";
  if (int64_t integer = 0; !text.getAsInteger(10, integer))
    return integer;
  refuse("its decomposition leaves out '" + parameter.name + "'", reportABug);
}

Value Rewrite::materialize(const Argument &argument) {
  if (const auto *given = std::get_if<Value>(&argument))
    return *given;
  Value made;
  if (const auto *flag = std::get_if<bool>(&argument)) {
    made = ConstantBoolOp::create(builder, builder.getType<BoolType>(), *flag);
  } else if (const auto *integer = std::get_if<int64_t>(&argument)) {
    made = ConstantIntOp::create(builder, builder.getType<IntType>(), *integer);
  } else if (const auto *real = std::get_if<double>(&argument)) {
    made = ConstantFloatOp::create(builder, builder.getType<torch::FloatType>(),
                                   APFloat(*real));
  } else if (const auto *text = std::get_if<StringRef>(&argument)) {
    made = ConstantStrOp::create(builder, builder.getType<StringType>(), *text);
  } else if (const auto *list = std::get_if<Arguments>(&argument)) {
    auto values = llvm::map_to_vector(
        *list, [&](const Argument &element) { return materialize(element); });
    made = ListConstructOp::create(
        builder, builder.getType<ListType>(builder.getType<IntType>()), values);
  } else {
    made = ConstantNoneOp::create(builder, builder.getType<torch::NoneType>());
  }
  interpreter.evaluate(made.getDefiningOp());
  return made;
}

Values Rewrite::callAll(StringRef name, Arguments arguments) {
  OperationState state(builder.getLoc(), ("torch.aten." + name).str());
  const Schema &schema = *Schema::lookup(state.name.getStringRef());
  for (auto [position, parameter] : llvm::enumerate(schema.operands))
    state.addOperands(materialize(position < arguments.size()
                                      ? arguments[position]
                                      : getDefault(parameter)));
  for (const Parameter &result : schema.results)
    state.addTypes(result.type == "int" ? Type(builder.getType<IntType>())
                                        : builder.getType<ValueTensorType>());
  return interpreter.evaluateNew(cast<AtenOp>(builder.create(state)));
}

Tensor Rewrite::inspect(Value tensor) {
  return std::get<Tensor>(interpreter.lookup(tensor));
}

Value Rewrite::convert(Value tensor, DType dtype) {
  return inspect(tensor).dtype == dtype ? tensor
                                        : call("to.dtype", {tensor, dtype});
}

Value Rewrite::widened(StringRef name) {
  return convert(value(name), getComputeType((*this)[name].tensor().dtype));
}

Arguments Rewrite::elements(StringRef name) {
  auto list = value(name).getDefiningOp<ListConstructOp>();
  if (!list)
    refuse("the length of '" + name + "' must be known");
  return {list.getElements().begin(), list.getElements().end()};
}

Arguments Rewrite::sizesOf(Value tensor) {
  Arguments sizes;
  Shape shape = inspect(tensor).shape;
  for (const SymInt &size : shape) {
    std::optional<int64_t> known = size.constant();
    sizes.push_back(known ? Argument(*known)
                          : call("size.int", {tensor, std::ssize(sizes)}));
  }
  return sizes;
}

Argument Rewrite::product(ArrayRef<Argument> factors) {
  Argument result = factors.empty() ? Argument(1) : factors.consume_front();
  for (const Argument &factor : factors)
    result = call("mul.int", {result, factor});
  return result;
}

} // namespace mlir::linstock::torch
