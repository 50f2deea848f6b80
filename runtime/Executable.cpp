#include "runtime/Executable.h"

#include "runtime/Quota.h"

#include <algorithm>
#include <dlfcn.h>

namespace linstock::runtime {

/// An idle call, or a new one, for as long as the lease lasts.
class Executable::Lease {
public:
  explicit Lease(Executable &owner) : owner(owner) {
    for (std::atomic<Call *> &place : owner.idle)
      if (!call)
        call.reset(place.exchange(nullptr));
    if (!call)
      call = std::make_unique<Call>(
          owner.signature, owner.signature.isParallel ? owner.threads : 1);
  }
  ~Lease() {
    for (std::atomic<Call *> &place : owner.idle)
      if (call)
        call.reset(place.exchange(call.release()));
  }
  Call *operator->() const { return call.get(); }

private:
  Executable &owner;
  std::unique_ptr<Call> call;
};

void Executable::Close::operator()(void *library) const { dlclose(library); }

Executable::Executable(const std::string &path, Signature signature,
                       const void *packed, int threads)
    : signature(std::move(signature)), threads(limitThreads(threads)),
      library(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)),
      entry(find(LINSTOCK_RUN)), weights(packed) {}

Executable::Executable(const std::string &path, Signature signature,
                       std::span<const void *const> constants, int threads)
    : Executable(path, std::move(signature), static_cast<const void *>(nullptr),
                 threads) {
  weights = ownWeights.reserve(this->signature.weightBytes);
  if (!weights)
    throw Error(LINSTOCK_MEMORY_ERROR, "not enough memory for the weights");
  std::vector<linstock_slot> slots{{.pointer = ownWeights.data()}};
  for (const void *constant : constants)
    slots.push_back({.pointer = const_cast<void *>(constant)});
  Call(this->signature, this->threads)
      .run(find(LINSTOCK_PREPARE), slots.data());
}

Executable::~Executable() {
  for (std::atomic<Call *> &place : idle)
    delete place.load();
}

linstock_function *Executable::find(const char *name) const {
  void *symbol = library ? dlsym(library.get(), name) : nullptr;
  if (!symbol)
    throw Error(LINSTOCK_RUNTIME_ERROR,
                std::string("cannot load the compiled code: ") + dlerror() +
                    ". Its folder, which is TMPDIR when compiling, must not "
                    "be mounted noexec");
  return reinterpret_cast<linstock_function *>(symbol);
}

static std::string describe(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t size : shape)
    text += (text.empty() ? "" : ", ") +
            (size == TensorSpec::kDynamic ? "?" : std::to_string(size));
  return "[" + text + "]";
}

void checkType(const TensorSpec &spec, const Argument &argument) {
  if (argument.dtype != spec.dtype)
    throw Error(LINSTOCK_TYPE_ERROR,
                "argument '" + spec.name + "': expected dtype " + spec.dtype +
                    ", got " + std::string(argument.dtype));
  if (!std::ranges::equal(spec.shape, argument.shape, [](auto want, auto got) {
        return want == got || want == TensorSpec::kDynamic;
      }))
    throw Error(LINSTOCK_VALUE_ERROR,
                "argument '" + spec.name + "': expected shape " +
                    describe(spec.shape) + ", got " + describe(argument.shape));
}

void Executable::check(std::span<const Argument> arguments) const {
  if (arguments.size() != signature.arguments.size())
    throw Error(LINSTOCK_TYPE_ERROR,
                "expected " + std::to_string(signature.arguments.size()) +
                    " tensors, got " + std::to_string(arguments.size()));
  const TensorSpec *spec = signature.arguments.data();
  for (const Argument &argument : arguments) {
    checkType(*spec, argument);
    if (!argument.data && std::ranges::count(argument.shape, 0) == 0)
      throw Error(LINSTOCK_TYPE_ERROR,
                  "argument '" + spec->name + "': the tensor has no memory");
    ++spec;
  }
}

std::vector<Result> Executable::run(std::span<const Argument> arguments,
                                    std::vector<Timing> *profile) {
  check(arguments);
  std::vector<linstock_slot> slots;
  slots.reserve(2 * arguments.size() + 1);
  slots.push_back({.pointer = const_cast<void *>(weights)});
  for (size_t i = 0; i < arguments.size(); ++i) {
    slots.push_back({.pointer = arguments[i].data});
    for (size_t dim = 0; dim < arguments[i].shape.size(); ++dim)
      if (signature.arguments[i].shape[dim] == TensorSpec::kDynamic)
        slots.push_back({.integer = arguments[i].shape[dim]});
  }

  try {
    return Lease(*this)->run(entry, slots.data(), profile);
  } catch (const Error &error) {
    if (error.status != LINSTOCK_VALUE_ERROR)
      throw;
    std::string text = error.what();
    for (size_t i = 0; i < arguments.size(); ++i)
      text += (i ? ", " : "; got ") + signature.arguments[i].name + ": " +
              describe(arguments[i].shape);
    throw Error(error.status, text);
  }
}

int64_t Executable::arenaBytes() { return Lease(*this)->arenaBytes(); }

} // namespace linstock::runtime
