#ifndef LINSTOCK_RUNTIME_BUNDLE_H
#define LINSTOCK_RUNTIME_BUNDLE_H

#include "runtime/Executable.h"
#include "runtime/Fork.h"

namespace linstock::runtime {

class Json;

/// A saved executable, with the buffers that it updates. docs/deploy.md gives
/// the format. Once loaded it no longer needs its files. Several threads may
/// run it at once. Its methods throw `Error`.
class Bundle {
public:
  /// With 0 `threads`, it uses every CPU that the process may.
  Bundle(const std::string &folder, int threads);

  /// `arguments` are the inputs, and then the seed, which may be left out. A
  /// call that is profiled leaves the state as it was.
  std::vector<Result> run(std::vector<Argument> arguments,
                          std::vector<Timing> *profile = nullptr);

  const Signature &getSignature() const { return executable->getSignature(); }
  std::span<const TensorSpec> getInputs() const;
  std::string_view getManifest() const { return manifestText; }
  int64_t arenaBytes() { return executable->arenaBytes(); }

private:
  void load(const std::string &folder, int threads);
  void readWeights(const std::string &folder, const Json &manifest);
  bool takesSeed() const;
  void refuseOverlap(std::span<const Argument> inputs) const;

  std::string manifestText;
  Block weights;
  std::unique_ptr<Executable> executable;
  std::vector<std::vector<char>> state;
  ForkSafeMutex stateMutex;
};

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_BUNDLE_H
