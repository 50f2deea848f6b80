#ifndef LINSTOCK_SUPPORT_RESOURCES_H
#define LINSTOCK_SUPPORT_RESOURCES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::linstock {

/// The elements as an inline constant, or null if the module lacks the data.
inline DenseElementsAttr copyResource(DenseResourceElementsAttr resource) {
  ShapedType type = resource.getType();
  ArrayRef<char> data = resource.getData();
  if (std::ssize(data) !=
      type.getNumElements() *
          llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8))
    return {};
  return type.getElementType().isInteger(1)
             ? DenseElementsAttr::get(type, llvm::to_vector_of<bool>(data))
             : DenseElementsAttr::getFromRawBuffer(type, data);
}

} // namespace mlir::linstock

#endif // LINSTOCK_SUPPORT_RESOURCES_H
