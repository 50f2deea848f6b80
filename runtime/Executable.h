#ifndef LINSTOCK_RUNTIME_EXECUTABLE_H
#define LINSTOCK_RUNTIME_EXECUTABLE_H

#include "runtime/Call.h"

#include <span>
#include <string_view>

namespace linstock::runtime {

/// A dense, row-major tensor that belongs to the caller.
struct Argument {
  void *data;
  std::string_view dtype;
  std::span<const int64_t> shape;
};

/// Throws `Error` unless the dtype and the shape are those of `spec`.
void checkType(const TensorSpec &spec, const Argument &argument);

/// A compiled library with its weights. Several threads may run it at once.
/// Its methods throw `Error`.
class Executable {
public:
  /// Keeps no reference to the file at `path`, nor to the `constants`.
  Executable(const std::string &path, Signature signature,
             std::span<const void *const> constants, int threads);
  /// Takes weights that are packed already, and that must outlive it.
  Executable(const std::string &path, Signature signature, const void *packed,
             int threads);
  ~Executable();

  /// An argument that is written must overlap no other.
  std::vector<Result> run(std::span<const Argument> arguments,
                          std::vector<Timing> *profile = nullptr);

  /// What `run` does first. Code that runs elsewhere needs this, and the
  /// weights.
  void check(std::span<const Argument> arguments) const;
  const void *getWeights() const { return weights; }

  const Signature &getSignature() const { return signature; }
  /// For a library whose slots the signature does not describe.
  linstock_function *getEntry() const { return entry; }
  /// The working memory that is kept between calls.
  int64_t arenaBytes();

private:
  struct Close {
    void operator()(void *library) const;
  };
  class Lease;

  linstock_function *find(const char *name) const;

  Signature signature;
  int threads;
  std::unique_ptr<void, Close> library;
  linstock_function *entry;
  Block ownWeights;
  const void *weights;
  /// Calls that have ended, kept for their arenas. Taken and put back without a
  /// lock, which a fork could leave held.
  std::array<std::atomic<Call *>, 16> idle = {};
};

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_EXECUTABLE_H
