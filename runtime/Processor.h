#ifndef LINSTOCK_RUNTIME_PROCESSOR_H
#define LINSTOCK_RUNTIME_PROCESSOR_H

#include <string_view>
#include <vector>

namespace linstock::runtime {

/// "x86_64" or "aarch64".
std::string_view hostArchitecture();
/// The optional features that generated code may come to use, as LLVM names
/// them.
std::vector<std::string_view> optionalFeatures(std::string_view architecture);
bool hostHasFeature(std::string_view name);

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_PROCESSOR_H
