#include "Codegen/Nest/Product.h"

namespace mlir::linstock::codegen {

static std::string describeFormat(const Format &format) {
  std::string text = format.type.empty() ? "float" : format.type;
  if (format.groupSize)
    text += " in groups of " + std::to_string(format.groupSize);
  return format.hasZeroPoint ? text + " with zero points" : text;
}

std::string Product::describe() const {
  if (packed.type.empty())
    return "";
  std::string text = describeFormat(streamed) + " x " + describeFormat(packed);
  if (!whyInFloats.empty())
    return text + ", in floats because " + whyInFloats.str();
  return text + ", on " + kernel->name.split('.').first.str();
}

} // namespace mlir::linstock::codegen
