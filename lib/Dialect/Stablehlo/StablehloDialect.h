#ifndef LINSTOCK_DIALECT_STABLEHLO_STABLEHLODIALECT_H
#define LINSTOCK_DIALECT_STABLEHLO_STABLEHLODIALECT_H

#include "mlir/IR/Dialect.h"

namespace mlir::linstock::stablehlo {

/// Only StableHLO's name. No distribution packages its library, so its ops are
/// read and written in generic syntax, and its attributes are kept as text.
class StablehloDialect : public Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StablehloDialect)

  explicit StablehloDialect(MLIRContext *context);
  static constexpr StringLiteral getDialectNamespace() { return "stablehlo"; }

  Attribute parseAttribute(DialectAsmParser &parser, Type type) const override;
};

/// The attribute that is spelled `#stablehlo<text>`.
Attribute getTextAttr(MLIRContext *context, const Twine &text);

} // namespace mlir::linstock::stablehlo

#endif // LINSTOCK_DIALECT_STABLEHLO_STABLEHLODIALECT_H
