// For the wheel: the one function that LLVM takes from a glibc after 2.35.

#include <cstdint>
#include <random>

extern "C" [[gnu::visibility("hidden")]] uint32_t arc4random() noexcept {
  return std::random_device()();
}
