#include "runtime/Quota.h"

#include "runtime/Workers.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <sched.h>

namespace linstock::runtime {

/// A group may run for `quota` microseconds in each `period`. With no limit,
/// version 2 has "max" for the quota, and version 1 has -1.
static int readGroupQuota(const std::string &folder) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return INT_MAX;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT_MAX));
}

int readProcessorQuota(const std::string &root) {
  int least = INT_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "id:controllers:path". Version 2 lists no controllers.
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') &&
       std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    std::string mount = root + "/sys/fs/cgroup";
    if (("," + controllers + ",").find(",cpu,") != std::string::npos)
      mount += "/cpu";
    else if (!controllers.empty())
      continue;
    // Every ancestor's limit applies. In a container only the mount's own
    // folder may exist, and it is then the container's group.
    for (; path.starts_with('/'); path.resize(path.rfind('/')))
      least = std::min(least, readGroupQuota(mount + path));
    least = std::min(least, readGroupQuota(mount));
  }
  return least;
}

int countProcessors() {
  cpu_set_t allowed;
  // It fails if the machine has more CPUs than the set has room for.
  int count = sched_getaffinity(0, sizeof allowed, &allowed)
                  ? CPU_SETSIZE
                  : CPU_COUNT(&allowed);
  return std::min(std::max(count, countOpenMPProcessors()),
                  readProcessorQuota());
}

} // namespace linstock::runtime
