#include "Dialect/Stablehlo/StablehloDialect.h"

#include "mlir/IR/DialectImplementation.h"

namespace mlir::linstock::stablehlo {

StablehloDialect::StablehloDialect(MLIRContext *context)
    : Dialect(getDialectNamespace(), context, TypeID::get<StablehloDialect>()) {
  allowUnknownOperations();
}

Attribute StablehloDialect::parseAttribute(DialectAsmParser &parser,
                                           Type) const {
  return getTextAttr(getContext(), parser.getFullSymbolSpec());
}

Attribute getTextAttr(MLIRContext *context, const Twine &text) {
  return OpaqueAttr::get(
      StringAttr::get(context, StablehloDialect::getDialectNamespace()),
      text.str(), NoneType::get(context));
}

} // namespace mlir::linstock::stablehlo
