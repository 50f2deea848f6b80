#ifndef LINSTOCK_RUNTIME_WORKERS_H
#define LINSTOCK_RUNTIME_WORKERS_H

#include <functional>

namespace linstock::runtime {

/// Runs `lead` on this thread, while up to `helpers` others run `help`. A
/// helper that is slow to wake may never start, so `lead` must not wait for
/// one, and it must make `help` return. Neither may throw.
void runWithHelpers(int helpers, const std::function<void()> &lead,
                    const std::function<void()> &help);

/// If the process has loaded GNU OpenMP, as PyTorch does, takes helpers from it
/// from now on. Its idle threads spin for milliseconds, and would otherwise
/// hold the cores that ours need.
void shareOpenMPThreads();

/// The CPUs that GNU OpenMP may use, or 0 if the process has not loaded it.
/// With OMP_PROC_BIND it pins each thread, whose own affinity then shows only
/// one.
int countOpenMPProcessors();

/// Waits a moment in a spin loop, and gives up the core if that goes on.
class Backoff {
public:
  void pause();
  int count() const { return pauses; }

private:
  int pauses = 0;
};

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_WORKERS_H
