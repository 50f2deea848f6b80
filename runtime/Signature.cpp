#include "runtime/Signature.h"

#include <algorithm>
#include <stdexcept>

namespace linstock::runtime {

int64_t TensorSpec::countBytes(std::span<const int64_t> sizes) const {
  // Unsigned, as sizes that have not been checked yet may overflow.
  uint64_t bytes = elementBytes;
  for (int64_t size : sizes)
    bytes *= size;
  return static_cast<int64_t>(bytes);
}

std::span<const TensorSpec> Entry::getInputs() const {
  auto end = std::find_if(
      arguments.begin(), arguments.end() - takesSeed(),
      [](const TensorSpec &argument) { return argument.state.has_value(); });
  return {arguments.begin(), end};
}

void Signature::keepBuffersAsState() {
  for (Entry &entry : entries) {
    for (TensorSpec &argument : entry.arguments) {
      if (!argument.isBuffer)
        continue;
      argument.state =
          std::ranges::find(state, argument.name, &TensorSpec::name) -
          state.begin();
      if (argument.state == state.size())
        state.push_back(argument);
      const TensorSpec &piece = state[*argument.state];
      if (piece.dtype != argument.dtype || piece.shape != argument.shape ||
          std::ranges::any_of(piece.shape, [](int64_t n) { return n < 0; }))
        throw std::invalid_argument("the state '" + piece.name +
                                    "' does not have one static type");
    }
  }
}

} // namespace linstock::runtime
