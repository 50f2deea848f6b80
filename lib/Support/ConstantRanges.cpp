#include "Support/ConstantRanges.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::linstock {

template <typename T>
static Range scan(ArrayRef<char> bytes) {
  T least = std::numeric_limits<T>::max(), most = std::numeric_limits<T>::min();
  for (size_t at = 0; at + sizeof(T) <= bytes.size(); at += sizeof(T)) {
    T element;
    std::memcpy(&element, bytes.data() + at, sizeof(T));
    least = std::min(least, element);
    most = std::max(most, element);
  }
  // A double can't tell neighbours apart beyond this.
  Range range{static_cast<double>(least), static_cast<double>(most)};
  return range.magnitude() < 0x1p53 ? range : Range::ofBits(64);
}

static std::optional<Range> scan(Attribute value) {
  ArrayRef<char> bytes;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    bytes = resource.getData();
  else if (auto dense = dyn_cast<DenseIntElementsAttr>(value))
    bytes = dense.getRawData();
  if (bytes.empty())
    return std::nullopt;
  Type element = cast<ElementsAttr>(value).getElementType();
  if (element.isInteger(8))
    return scan<int8_t>(bytes);
  if (element.isInteger(16))
    return scan<int16_t>(bytes);
  if (element.isInteger(32))
    return scan<int32_t>(bytes);
  if (element.isInteger(64))
    return scan<int64_t>(bytes);
  return std::nullopt;
}

DictionaryAttr collectRanges(ModuleOp module) {
  Builder builder(module);
  NamedAttrList ranges;
  AttrTypeWalker walker;
  walker.addWalk([&](DenseResourceElementsAttr resource) {
    if (std::optional<Range> range = scan(resource))
      ranges.set(resource.getRawHandle().getKey(),
                 builder.getDenseF64ArrayAttr({range->low, range->high}));
  });
  module.walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  return ranges.getDictionary(module.getContext());
}

std::optional<Range> findRange(Attribute value, ModuleOp module) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  auto ranges = module->getAttrOfType<DictionaryAttr>(kRangesAttr);
  if (!resource || !resource.getData().empty() || !ranges)
    return scan(value);
  auto ends = ranges.getAs<DenseF64ArrayAttr>(resource.getRawHandle().getKey());
  if (!ends || ends.size() != 2)
    return std::nullopt;
  return Range{ends[0], ends[1]};
}

} // namespace mlir::linstock
