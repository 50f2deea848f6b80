#include "runtime/Limits.h"

#include "runtime/Call.h"
#include "runtime/Quota.h"

#include <chrono>
#include <cstring>

namespace linstock::runtime {
namespace {

constexpr int64_t kSteps = 1 << 14, kPieceBytes = 1 << 20;

template <int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(float))]] = float;
};

/// The loops that are timed, for vectors of one width.
template <int Lanes, class Vector = typename VectorOf<Lanes>::Type>
struct Loops {
  static constexpr int kChains = 12, kStreams = 4;
  static constexpr int64_t kFlops = kSteps * kChains * Lanes * 2;

  [[gnu::always_inline]] static float multiply(float seed) {
    Vector sums[kChains], factor = Vector{} + seed;
    for (Vector &sum : sums)
      sum = Vector{} + seed++;
    for (int64_t step = 0; step < kSteps; ++step)
#pragma GCC unroll 12
      for (Vector &sum : sums)
        sum = sum * factor + factor;
    for (const Vector &sum : sums)
      factor += sum;
    float total = 0;
    for (int lane = 0; lane < Lanes; ++lane)
      total += factor[lane];
    return total;
  }

  /// Several streams keep more reads in flight than one.
  [[gnu::always_inline]] static float read(const void *piece) {
    constexpr int64_t kLength = kPieceBytes / sizeof(Vector) / kStreams;
    const auto *data = static_cast<const Vector *>(piece);
    Vector sums[kStreams] = {};
    for (int64_t i = 0; i < kLength; ++i)
#pragma GCC unroll 4
      for (int stream = 0; stream < kStreams; ++stream)
        sums[stream] += data[stream * kLength + i];
    Vector sum = sums[0] + sums[1] + sums[2] + sums[3];
    float total = 0;
    for (int lane = 0; lane < Lanes; ++lane)
      total += sum[lane];
    return total;
  }
};

struct Probes {
  float (*multiply)(float);
  float (*read)(const void *);
  int64_t flops;
};

#if defined(__x86_64__)
[[gnu::target("avx512f")]] float multiply16(float x) {
  return Loops<16>::multiply(x);
}
[[gnu::target("avx512f")]] float read16(const void *p) {
  return Loops<16>::read(p);
}
[[gnu::target("avx2,fma")]] float multiply8(float x) {
  return Loops<8>::multiply(x);
}
[[gnu::target("avx2,fma")]] float read8(const void *p) {
  return Loops<8>::read(p);
}
#endif

Probes widestProbes() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f"))
    return {multiply16, read16, Loops<16>::kFlops};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return {multiply8, read8, Loops<8>::kFlops};
#endif
  return {Loops<4>::multiply, Loops<4>::read, Loops<4>::kFlops};
}

/// The most pieces a second that the team gets through.
double bestRate(Team &team, int64_t pieces,
                const std::function<float(int64_t)> &piece) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTries = 6;
  std::atomic<float> sink;
  std::chrono::duration<double> best = std::chrono::hours(1);
  team.assemble([&] {
    for (int i = 0; i < kTries; ++i) {
      Clock::time_point start = Clock::now();
      team.parallelFor(pieces, [&](int64_t begin, int64_t end, int) {
        for (int64_t number = begin; number < end; ++number)
          sink = piece(number);
      });
      best = std::min<decltype(best)>(best, Clock::now() - start);
    }
  });
  return static_cast<double>(pieces) / best.count();
}

} // namespace

Limits measureLimits(int threads) {
  threads = limitThreads(threads);
  constexpr int64_t kPieces = 512;
  Block memory;
  auto *data = static_cast<char *>(memory.reserve(kPieces * kPieceBytes));
  if (!data)
    throw Error(LINSTOCK_MEMORY_ERROR,
                "not enough memory to measure its speed");
  std::memset(data, 0, memory.size());

  Probes probes = widestProbes();
  Team team(threads);
  double products = bestRate(team, int64_t{256} * threads,
                             [&](int64_t) { return probes.multiply(0.5F); });
  double reads = bestRate(team, kPieces, [&](int64_t piece) {
    return probes.read(data + piece * kPieceBytes);
  });
  return {products * static_cast<double>(probes.flops), reads * kPieceBytes};
}

} // namespace linstock::runtime
