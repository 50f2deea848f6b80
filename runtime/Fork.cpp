#include "runtime/Fork.h"

#include <fstream>
#include <pthread.h>
#include <set>
#include <sstream>

namespace linstock::runtime {

bool mayBeForkedChild() {
  // proc(5): the flags are the seventh field after the command's name, which
  // ends at the last parenthesis. The bit is the kernel's PF_FORKNOEXEC.
  constexpr int kFieldsBeforeFlags = 6;
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status, '\0');
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < kFieldsBeforeFlags; ++field)
    fields >> skipped;
  unsigned flags = 0;
  return !(fields >> flags) || (flags & kForkedWithoutExec);
}

namespace {

struct Registry {
  /// A thread that forks holds this until it has.
  std::mutex gate;
  std::set<std::mutex *> mutexes;
};

/// Never destroyed, as a model may outlive other static objects.
Registry &registry() {
  static Registry *instance = [] {
    auto lockAll = [] {
      instance->gate.lock();
      for (std::mutex *mutex : instance->mutexes)
        mutex->lock();
    };
    auto unlockAll = [] {
      for (std::mutex *mutex : instance->mutexes)
        mutex->unlock();
      instance->gate.unlock();
    };
    instance = new Registry;
    pthread_atfork(lockAll, unlockAll, unlockAll);
    return instance;
  }();
  return *instance;
}

} // namespace

ForkSafeMutex::ForkSafeMutex() {
  std::scoped_lock lock(registry().gate);
  registry().mutexes.insert(&mutex);
}

ForkSafeMutex::~ForkSafeMutex() {
  std::scoped_lock lock(registry().gate);
  registry().mutexes.erase(&mutex);
}

void ForkSafeMutex::lock() {
  // Otherwise a thread that locks again at once could keep a fork waiting.
  registry().gate.lock();
  registry().gate.unlock();
  mutex.lock();
}

} // namespace linstock::runtime
