#ifndef LINSTOCK_RUNTIME_QUOTA_H
#define LINSTOCK_RUNTIME_QUOTA_H

#include <algorithm>
#include <string>

namespace linstock::runtime {

/// How many CPUs' worth of time this process's cgroups allow it, rounded up.
/// INT_MAX if they set no limit. `root` is where /proc and /sys are found.
int readProcessorQuota(const std::string &root = "");

/// How many threads can run at once: the CPUs that this process may be
/// scheduled on, within its quota.
int countProcessors();

/// A call's threads spin between kernels, so more than can run at once would
/// only keep those that have work waiting.
inline int limitThreads(int wanted) {
  return wanted > 1 ? std::min(wanted, countProcessors()) : wanted;
}

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_QUOTA_H
