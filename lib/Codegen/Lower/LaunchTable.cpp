#include "Codegen/Lower/LaunchTable.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::linstock::codegen {

linstock_operand LaunchTable::encode(Base base, int64_t offset) {
  return {bases.try_emplace(base, bases.size()).first->second, offset};
}

linstock_operand LaunchTable::encode(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return encode(Base(), *constant);
  if (auto address = value.getDefiningOp<LLVM::GEPOp>();
      address && address.getElemType().isInteger(8)) {
    auto index = address.getIndices()[0];
    auto computed = dyn_cast<Value>(index);
    if (std::optional<int64_t> bytes = computed
                                           ? getConstantIntValue(computed)
                                           : cast<IntegerAttr>(index).getInt())
      return encode(address.getBase(), *bytes);
  }
  return encode(value, 0);
}

void LaunchTable::add(tile::LaunchOp launch, int64_t site) {
  launches.push_back({.site = site,
                      .argument_count = std::ssize(launch.getArguments()),
                      .kernel = encode(launch.getKernelAttr(), 0),
                      .grid = encode(launch.getGrid()),
                      .scratch_bytes = encode(launch.getScratch()),
                      .flops = encode(launch.getFlops()),
                      .bytes = encode(launch.getBytes())});
  for (Value argument : launch.getArguments())
    arguments.push_back(encode(argument));
}

} // namespace mlir::linstock::codegen
