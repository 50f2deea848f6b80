#include "runtime/Processor.h"

#include <algorithm>
#include <array>
#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace linstock::runtime {
namespace {

/// Where a processor says what it has: a register after a query of `cpuid`, or
/// a word of Linux's auxiliary vector.
enum class Word : uint8_t {
  Ecx1,
  Ebx7,
  Ecx7,
  Edx7,
  Eax7Next,
  Edx7Next,
  EcxExtended,
  Hwcap,
  Hwcap2
};

/// The registers that the operating system must save, as bits of XCR0.
enum Saved : uint32_t { Any = 0, Ymm = 0x6, Zmm = 0xe6, Apx = 1 << 19 };

struct Feature {
  std::string_view name;
  Word word;
  int bit;
  Saved saved = Any;

  std::string_view architecture() const {
    return word < Word::Hwcap ? "x86_64" : "aarch64";
  }
};

using enum Word;
constexpr Feature kFeatures[] = {
    {"sse3", Ecx1, 0},
    {"ssse3", Ecx1, 9},
    {"fma", Ecx1, 12, Ymm},
    {"sse4.1", Ecx1, 19},
    {"sse4.2", Ecx1, 20},
    {"movbe", Ecx1, 22},
    {"popcnt", Ecx1, 23},
    {"avx", Ecx1, 28, Ymm},
    {"f16c", Ecx1, 29, Ymm},
    {"bmi", Ebx7, 3},
    {"avx2", Ebx7, 5, Ymm},
    {"bmi2", Ebx7, 8},
    {"avx512f", Ebx7, 16, Zmm},
    {"avx512dq", Ebx7, 17},
    {"avx512ifma", Ebx7, 21},
    {"avx512cd", Ebx7, 28},
    {"avx512bw", Ebx7, 30},
    {"avx512vl", Ebx7, 31},
    {"avx512vbmi", Ecx7, 1},
    {"avx512vbmi2", Ecx7, 6},
    {"gfni", Ecx7, 8},
    {"avx512vnni", Ecx7, 11},
    {"avx512bitalg", Ecx7, 12},
    {"avx512vpopcntdq", Ecx7, 14},
    {"avx512fp16", Edx7, 23},
    {"avxvnni", Eax7Next, 4},
    {"avx512bf16", Eax7Next, 5},
    {"avxifma", Eax7Next, 23},
    {"avxvnniint8", Edx7Next, 4},
    {"avxneconvert", Edx7Next, 5},
    {"egpr", Edx7Next, 21, Apx},
    {"lzcnt", EcxExtended, 5},
    {"sse4a", EcxExtended, 6},
    {"xop", EcxExtended, 11},
    {"fma4", EcxExtended, 16},
    {"tbm", EcxExtended, 21},
    {"lse", Hwcap, 8},
    {"fullfp16", Hwcap, 10},
    {"rdm", Hwcap, 12},
    {"sha3", Hwcap, 17},
    {"dotprod", Hwcap, 20},
    {"sve", Hwcap, 22},
    {"fp16fml", Hwcap, 23},
    {"sve2", Hwcap2, 1},
    {"i8mm", Hwcap2, 13},
    {"bf16", Hwcap2, 14},
};

} // namespace

#if defined(__x86_64__)

std::string_view hostArchitecture() { return "x86_64"; }

static uint64_t read(Word word) {
  constexpr std::array<std::array<unsigned, 3>, 7> kQueries{
      {{1, 0, 2},
       {7, 0, 1},
       {7, 0, 2},
       {7, 0, 3},
       {7, 1, 0},
       {7, 1, 3},
       {0x80000001, 0, 2}}};
  auto [leaf, subleaf, place] = kQueries[static_cast<size_t>(word)];
  std::array<unsigned, 4> r{};
  __get_cpuid_count(leaf, subleaf, &r[0], &r[1], &r[2], &r[3]);
  return r[place];
}

static uint32_t savedRegisters() {
  constexpr int kCanAsk = 27;
  uint32_t low = 0, high = 0;
  if (read(Ecx1) >> kCanAsk & 1)
    asm("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

#else

std::string_view hostArchitecture() { return "aarch64"; }

static uint64_t read(Word word) {
  return getauxval(word == Hwcap ? AT_HWCAP : AT_HWCAP2);
}

static uint32_t savedRegisters() { return 0; }

#endif

std::vector<std::string_view> optionalFeatures(std::string_view architecture) {
  std::vector<std::string_view> names;
  for (const Feature &feature : kFeatures)
    if (feature.architecture() == architecture)
      names.push_back(feature.name);
  return names;
}

bool hostHasFeature(std::string_view name) {
  return std::ranges::any_of(kFeatures, [&](const Feature &feature) {
    return feature.name == name &&
           feature.architecture() == hostArchitecture() &&
           (read(feature.word) >> feature.bit & 1) &&
           (savedRegisters() & feature.saved) == feature.saved;
  });
}

} // namespace linstock::runtime
