#ifndef LINSTOCK_RUNTIME_SIGNATURE_H
#define LINSTOCK_RUNTIME_SIGNATURE_H

#include <cstdint>
#include <string>
#include <vector>

namespace linstock::runtime {

struct TensorSpec {
  static constexpr int64_t kDynamic = -1;

  std::string name;
  /// PyTorch's name for it, such as "float32".
  std::string dtype;
  int64_t elementBytes = 0;
  std::vector<int64_t> shape;
  /// Whether a call writes to this argument.
  bool isWritten = false;
  /// Whether this argument decides the random numbers that a call draws.
  bool isSeed = false;
};

/// A launch in the program's text.
struct Site {
  std::string kernel;
  /// Where its ops came from, each as "file:line".
  std::vector<std::string> lines = {};
  /// How a quantised product is computed.
  std::string note = {};
};

/// What the runtime has to know of a compiled library.
struct Signature {
  std::vector<TensorSpec> arguments, results;
  int64_t weightBytes = 0;
  std::vector<Site> sites;
  /// False if no launch can have work enough for two threads.
  bool isParallel = true;
};

/// Whether a launch is large enough to be worth sharing among threads.
constexpr bool isWorthSharing(int64_t grid, int64_t flops, int64_t bytes) {
  return grid > 1 && flops / 4 + bytes >= 1 << 16;
}

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_SIGNATURE_H
