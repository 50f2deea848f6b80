#ifndef LINSTOCK_RUNTIME_LIMITS_H
#define LINSTOCK_RUNTIME_LIMITS_H

namespace linstock::runtime {

/// What no kernel can beat on this machine.
struct Limits {
  /// Of f32 multiply-adds on registers, each counted as two operations.
  double flopsPerSecond;
  /// Of reading memory that is far larger than the caches.
  double bytesPerSecond;
};

/// Takes a few tenths of a second, and reports the best of several tries.
Limits measureLimits(int threads);

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_LIMITS_H
