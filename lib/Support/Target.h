#ifndef LINSTOCK_SUPPORT_TARGET_H
#define LINSTOCK_SUPPORT_TARGET_H

#include "llvm/Support/Error.h"

#include <string>

namespace mlir::linstock {

/// All that the code generator knows of a machine.
struct Target {
  /// Finds a target by the name that users give it, such as `x86-64-v3`.
  static llvm::Expected<Target> lookup(llvm::StringRef name);

  /// Whether this machine can run the target's code.
  bool runsOnHost() const;

  /// LLVM's names for it.
  std::string triple, cpu, features;

  int64_t vectorBytes = 0;
  int64_t vectorRegisters = 0;
  /// The largest cache that a core has to itself.
  int64_t cacheBytes = 512 << 10;
  int64_t cacheLineBytes = 64;
  /// How many f32 multiply-adds take as long as fetching an f32 from memory.
  int64_t multiplyAddsPerWeight = 16;

  /// How many elements the vectoriser puts in one vector.
  int64_t lanes() const { return vectorBytes / 4; }

  /// The rows of a product's register tile that is `vectors` wide. Registers
  /// hold the sums, a row of one operand and a broadcast of the other.
  int64_t productRows(int64_t vectors) const {
    // More rows than this would run out of address registers.
    constexpr int64_t kMaxRows = 8;
    return std::min(kMaxRows, (vectorRegisters - vectors - 1) / vectors);
  }
};

} // namespace mlir::linstock

#endif // LINSTOCK_SUPPORT_TARGET_H
