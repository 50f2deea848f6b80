#include "Support/Target.h"

#include "runtime/hexagon/abi.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

namespace mlir::linstock {

static const char *const kX86 = "x86_64-unknown-linux-gnu";
static const char *const kArm = "aarch64-unknown-linux-gnu";

static llvm::Expected<Target> hostTarget() {
  llvm::Triple triple(llvm::sys::getProcessTriple());
  llvm::StringMap<bool> has = llvm::sys::getHostCPUFeatures();
  llvm::Expected<Target> target =
      Target::lookup(triple.isAArch64()      ? "aarch64"
                     : !triple.isX86_64()    ? triple.getArchName()
                     : has.lookup("avx512f") ? "x86-64-v4"
                     : has.lookup("avx2")    ? "x86-64-v3"
                                             : "x86-64-v2");
  if (!target)
    return target;

  std::vector<std::string> features;
  for (const auto &feature : has)
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(features);
  target->cpu = llvm::sys::getHostCPUName();
  target->features = llvm::join(features, ",");
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    target->cacheBytes = bytes;
#endif
  return target;
}

static llvm::Expected<Target> hexagonTarget(llvm::StringRef version) {
  constexpr int64_t kLeastVtcm = 64 << 10, kMostVtcm = 64 << 20;
  int64_t vtcm = 2 << 20;
  if (auto text = llvm::sys::Process::GetEnv("LINSTOCK_VTCM_BYTES");
      text && (!llvm::to_integer(*text, vtcm, 10) || vtcm < kLeastVtcm ||
               vtcm > kMostVtcm))
    return llvm::createStringError("LINSTOCK_VTCM_BYTES must be from " +
                                   llvm::Twine(kLeastVtcm) + " to " +
                                   llvm::Twine(kMostVtcm) + ", not " + *text);
  int64_t share = vtcm / LINSTOCK_HVX_THREADS & -LINSTOCK_HVX_BYTES;
  return Target{.triple = "hexagon-unknown-unknown-elf",
                .cpu = ("hexagon" + version).str(),
                .features = ("+hvx" + version + ",+hvx-length128b").str(),
                .vectorBytes = LINSTOCK_HVX_BYTES,
                // Of 32: qfloat needs the rest, to convert its sums.
                .vectorRegisters = 28,
                .cacheBytes = share,
                .cacheLineBytes = LINSTOCK_HVX_BYTES,
                .scratchpadBytes = share,
                .threads = LINSTOCK_HVX_THREADS};
}

/// Takes what follows "hexagon" in a target's name.
static std::optional<llvm::Expected<Target>>
lookUpHexagon(llvm::StringRef name) {
  // For tests and benchmarks: under a model of qfloat, and with no HVX.
  bool isChecked = name.consume_back("-checked");
  bool isScalar = name.consume_back("-scalar");
  std::string version = name.substr(1).str();
  if (name.empty()) {
    version = llvm::sys::Process::GetEnv("HEXAGON_ARCH_VERSION").value_or("");
    version.insert(0, version.starts_with("v") ? "" : "v");
  }
  if (!llvm::is_contained({"v73", "v75", "v79"}, version) ||
      (!name.empty() && name[0] != '-')) {
    if (!name.empty())
      return std::nullopt;
    return llvm::createStringError(
        "the target 'hexagon' needs HEXAGON_ARCH_VERSION to be 73, 75 or 79");
  }
  llvm::Expected<Target> target = hexagonTarget(version);
  if (!target)
    return target;
  target->checksFloats = isChecked;
  if (isScalar) {
    target->features = "";
    target->vectorBytes = 4;
    target->vectorRegisters = 16;
    target->scratchpadBytes = 0;
  }
  return target;
}

llvm::Expected<Target> Target::lookup(llvm::StringRef name) {
  if (name == "cpu")
    return hostTarget();
  // For tests: the tile shapes of another target, in code that runs here.
  if (llvm::StringRef other = name; other.consume_front("cpu-as-")) {
    llvm::Expected<Target> host = hostTarget();
    if (!host)
      return host;
    llvm::Expected<Target> target = lookup(other);
    if (target)
      std::tie(target->triple, target->cpu, target->features) =
          std::tie(host->triple, host->cpu, host->features);
    return target;
  }
  if (name == "x86-64-v2")
    return Target{kX86, name.str(), "", 16, 16};
  if (name == "x86-64-v3")
    return Target{kX86, name.str(), "", 32, 16};
  if (name == "x86-64-v4")
    return Target{kX86, name.str(), "", 64, 32, 1 << 20};
  if (name == "aarch64")
    return Target{kArm, "generic", "+neon", 16, 32};
  if (llvm::StringRef rest = name; rest.consume_front("hexagon"))
    if (auto target = lookUpHexagon(rest))
      return std::move(*target);
  return llvm::createStringError(
      "unknown target '" + name +
      "': choose cpu, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, hexagon, "
      "hexagon-v73, hexagon-v75 or hexagon-v79");
}

bool Target::runsOnHost() const {
  llvm::Triple host(llvm::sys::getProcessTriple());
  if (host.getArch() != llvm::Triple(triple).getArch())
    return false;
  if (!host.isX86_64() || cpu == llvm::sys::getHostCPUName())
    return true;
  llvm::SmallVector<llvm::StringRef> needed;
  llvm::X86::getFeaturesForCPU(cpu, needed);
  llvm::StringMap<bool> has = llvm::sys::getHostCPUFeatures();
  return llvm::all_of(needed, [&](llvm::StringRef feature) {
    return !has.contains(feature) || has.lookup(feature);
  });
}

} // namespace mlir::linstock
