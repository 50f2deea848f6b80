#include "Dialect/Torch/Schema.h"

#include "Dialect/Torch/TorchOps.h"

#include "llvm/ADT/StringSwitch.h"

namespace mlir::linstock::torch {
namespace {

struct Row {
  const char *text;
  bool isRandom;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the generator sets its length.
constexpr Row table[] = {
#include "Dialect/Torch/Schemas.inc"
    // torch-mlir's name for `bernoulli_.float` on values.
    {"valsem::aten.bernoulli.float(Tensor self, float p, Generator? generator) "
     "-> Tensor",
     true},
};

/// Splits at the first `separator` that is outside brackets and quotes.
std::pair<StringRef, StringRef> splitOutside(StringRef text, char separator) {
  int depth = 0;
  bool quoted = false;
  for (auto [position, c] : llvm::enumerate(text)) {
    if (c == separator && depth == 0 && !quoted)
      return {text.take_front(position), text.drop_front(position + 1).ltrim()};
    quoted ^= c == '"';
    if (!quoted)
      depth += (c == '(' || c == '[') - (c == ')' || c == ']');
  }
  return {text, ""};
}

SmallVector<Parameter, 0> parseParameters(StringRef list) {
  SmallVector<Parameter, 0> parameters;
  while (!list.empty()) {
    auto [item, rest] = splitOutside(list, ',');
    list = rest;
    if (item == "*")
      continue;
    auto [type, declarator] = splitOutside(item, ' ');
    auto [name, defaultValue] = declarator.split('=');
    parameters.push_back({type, name, defaultValue});
  }
  return parameters;
}

bool matches(StringRef declared, Type type) {
  if (declared.consume_back("?")) {
    auto optional = dyn_cast<OptionalType>(type);
    return isa<torch::NoneType>(type) ||
           matches(declared, optional ? optional.getElementType() : type);
  }
  // An alias annotation, as in `Tensor(a!)`, says nothing about the type.
  if (declared.consume_back(")"))
    return matches(declared.rsplit('(').first, type);
  if (declared.ends_with(']')) {
    auto list = dyn_cast<ListType>(type);
    return list && matches(declared.rsplit('[').first, list.getElementType());
  }
  return llvm::StringSwitch<bool>(declared)
      .Case("Tensor", isa<ValueTensorType, MutableTensorType>(type))
      .Cases({"int", "SymInt", "ScalarType", "Layout", "MemoryFormat"},
             isa<IntType>(type))
      .Case("float", isa<torch::FloatType, IntType>(type))
      .Cases({"bool", "SymBool"}, isa<BoolType>(type))
      .Case("Scalar",
            isa<IntType, FloatType, ComplexType, BoolType, NumberType>(type))
      .Case("str", isa<StringType>(type))
      .Case("Generator", isa<GeneratorType>(type))
      .Case("Device", isa<DeviceType>(type))
      .Default(true); // A type variable, or a type that the dialect lacks.
}

} // namespace

bool Parameter::accepts(Type candidate) const {
  return matches(type, candidate);
}

Schema Schema::parse(StringRef text, bool isRandom) {
  auto [operands, arrow] = splitOutside(text.split('(').second, ')');
  StringRef results = arrow.substr(StringRef("-> ").size());
  if (results.starts_with('(') && results.ends_with(')'))
    results = results.drop_front().drop_back();
  return {text, parseParameters(operands), parseParameters(results),
          isRandom || results.empty() || operands.contains('!')};
}

bool Schema::writes() const {
  return llvm::any_of(operands, std::mem_fn(&Parameter::isWritten));
}

bool Schema::isGeneric() const {
  auto isVariable = [](const Parameter &parameter) {
    return parameter.type.starts_with('t') || parameter.type == "Any";
  };
  return (results.empty() || results[0].type != "Tensor") &&
         (llvm::any_of(operands, isVariable) ||
          llvm::any_of(results, isVariable));
}

std::optional<unsigned> Schema::findOperand(StringRef name) const {
  const auto *found = std::ranges::find(operands, name, &Parameter::name);
  if (found == operands.end())
    return std::nullopt;
  return found - operands.begin();
}

const llvm::StringMap<Schema> &Schema::all() {
  static const llvm::StringMap<Schema> schemas = [] {
    llvm::StringMap<Schema> parsed;
    for (const Row &row : table) {
      auto [space, name] = StringRef(row.text).split('(').first.split("::");
      parsed[(space + "." + name).str()] = parse(row.text, row.isRandom);
    }
    return parsed;
  }();
  return schemas;
}

const Schema *Schema::lookup(StringRef name) {
  name.consume_front("torch.");
  auto found = all().find(name);
  return found == all().end() ? nullptr : &found->second;
}

} // namespace mlir::linstock::torch
