#include "Dialect/Torch/TorchOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::linstock::torch;

// Inside a container a type has no `!torch.` prefix.
static ParseResult parseBareType(AsmParser &parser, Type &type);
static void printBareType(AsmPrinter &printer, Type type);

#define GET_TYPEDEF_CLASSES
#include "Dialect/Torch/TorchTypes.cpp.inc"

static ParseResult parseBareType(AsmParser &parser, Type &type) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef mnemonic;
  OptionalParseResult result = generatedTypeParser(parser, &mnemonic, type);
  if (result.has_value())
    return *result;
  return parser.emitError(loc) << "unknown torch type '" << mnemonic << "'";
}

static void printBareType(AsmPrinter &printer, Type type) {
  (void)generatedTypePrinter(type, printer);
}

Type TorchDialect::parseType(DialectAsmParser &parser) const {
  Type type;
  return parseBareType(parser, type) ? Type() : type;
}

void TorchDialect::printType(Type type, DialectAsmPrinter &printer) const {
  printBareType(printer, type);
}

void TorchDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "Dialect/Torch/TorchTypes.cpp.inc"
      >();
}

Type linstock::torch::TupleType::parse(AsmParser &parser) {
  SmallVector<Type> types;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        return parseBareType(parser, types.emplace_back());
      }))
    return {};
  return get(parser.getContext(), types);
}

void linstock::torch::TupleType::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getElementTypes(), printer,
                        [&](Type type) { printBareType(printer, type); });
  printer << '>';
}

Type MutableTensorType::parse(AsmParser &parser) {
  Type contents = ValueTensorType::parse(parser);
  return contents ? get(parser.getContext(), cast<ValueTensorType>(contents))
                  : nullptr;
}

void MutableTensorType::print(AsmPrinter &printer) const {
  getContents().print(printer);
}

Type ValueTensorType::parse(AsmParser &parser) {
  if (parser.parseOptionalLess())
    return get(parser.getContext());

  SmallVector<int64_t> shape;
  auto parseSize = [&]() -> ParseResult {
    int64_t &size = shape.emplace_back(ShapedType::kDynamic);
    if (succeeded(parser.parseOptionalQuestion()))
      return success();
    if (parser.parseInteger(size))
      return failure();
    if (size < 0)
      return parser.emitError(parser.getNameLoc(), "a size can't be negative");
    return success();
  };
  bool ranked = failed(parser.parseOptionalStar());
  Type dtype;
  if ((ranked && parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                                parseSize)) ||
      parser.parseComma() ||
      (parser.parseOptionalKeyword("unk") && parser.parseType(dtype)) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), ranked, shape, dtype);
}

void ValueTensorType::print(AsmPrinter &printer) const {
  if (!getRanked() && !getDtype())
    return;
  printer << (getRanked() ? "<[" : "<*");
  llvm::interleave(
      getShape(), printer,
      [&](int64_t size) {
        printer << (ShapedType::isDynamic(size) ? "?" : std::to_string(size));
      },
      ",");
  printer << (getRanked() ? "]," : ",");
  if (getDtype())
    printer << getDtype() << '>';
  else
    printer << "unk>";
}
