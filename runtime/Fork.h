#ifndef LINSTOCK_RUNTIME_FORK_H
#define LINSTOCK_RUNTIME_FORK_H

namespace linstock::runtime {

/// Whether this process came from `fork` and has not called `exec` since, even
/// if that was before this library was loaded. True if Linux does not say.
bool mayBeForkedChild();

/// While one of these exists, a `fork` on another thread waits.
class ForkDelay {
public:
  ForkDelay();
  ForkDelay(const ForkDelay &) = delete;
  ForkDelay &operator=(const ForkDelay &) = delete;
  ~ForkDelay();
};

/// `fork` calls these itself: the first to wait, and to keep new delays from
/// starting. They nest, so a program may also call them further out, where it
/// holds no lock that a delaying thread could need.
void beginFork();
void endForkInParent();
void endForkInChild();

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_FORK_H
