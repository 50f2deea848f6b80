#ifndef LINSTOCK_SUPPORT_CONSTANTRANGES_H
#define LINSTOCK_SUPPORT_CONSTANTRANGES_H

#include "Support/Range.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::linstock {

/// On a module that is printed without its weights: the least and the greatest
/// element of each integer resource, by name. Generated code depends on them.
constexpr StringLiteral kRangesAttr = "linstock.ranges";

/// The value of `kRangesAttr` for the resources whose data `module` holds.
DictionaryAttr collectRanges(ModuleOp module);

/// The range of the elements of `value`, a constant in `module`, if they are
/// integers and are known. They are taken as signed.
std::optional<Range> findRange(Attribute value, ModuleOp module);

} // namespace mlir::linstock

#endif // LINSTOCK_SUPPORT_CONSTANTRANGES_H
