#ifndef LINSTOCK_RUNTIME_FORK_H
#define LINSTOCK_RUNTIME_FORK_H

#include <mutex>

namespace linstock::runtime {

/// Whether this process came from `fork` and has not called `exec` since, even
/// if that was before this library was loaded. True if Linux does not say.
bool mayBeForkedChild();

/// A mutex that `fork` waits for. The child finds it free, and finds what it
/// guards whole.
class ForkSafeMutex {
public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex &) = delete;
  ForkSafeMutex &operator=(const ForkSafeMutex &) = delete;
  ~ForkSafeMutex();

  void lock();
  void unlock() { mutex.unlock(); }

private:
  std::mutex mutex;
};

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_FORK_H
