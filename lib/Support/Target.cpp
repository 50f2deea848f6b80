#include "Support/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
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
  return llvm::createStringError(
      "unknown target '" + name +
      "': choose cpu, x86-64-v2, x86-64-v3, x86-64-v4 or aarch64");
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
