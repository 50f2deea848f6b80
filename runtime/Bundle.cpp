#include "runtime/Bundle.h"

#include "runtime/Checksum.h"
#include "runtime/File.h"
#include "runtime/Json.h"
#include "runtime/Processor.h"
#include "runtime/Quota.h"
#include "runtime/Workers.h"

#include <algorithm>
#include <cstdio>
#include <dlfcn.h>
#include <random>

namespace linstock::runtime {

constexpr int64_t kFormatVersion = 1;

static void require(bool holds, const std::string &otherwise) {
  if (!holds)
    throw std::invalid_argument(otherwise);
}

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

static void checkProcessor(const Json &target) {
  const std::string &architecture = target["architecture"].string();
  require(architecture == hostArchitecture(),
          "it is for " + architecture + ", and this machine is " +
              std::string(hostArchitecture()));
  std::string missing;
  for (const Json &feature : target["features"].array())
    if (!hostHasFeature(feature.string()))
      missing += (missing.empty() ? "" : ", ") + feature.string();
  require(missing.empty(), "this CPU lacks " + missing +
                               ": compile it again for an older target");
}

static std::vector<TensorSpec> readSpecs(const Json &list) {
  std::vector<TensorSpec> specs;
  for (const Json &entry : list.array()) {
    TensorSpec &spec = specs.emplace_back();
    spec.name = entry["name"].string();
    spec.dtype = entry["dtype"].string();
    spec.elementBytes = entry["element_bytes"].integer();
    for (const Json &size : entry["shape"].array())
      spec.shape.push_back(size.integer());
    spec.isWritten = entry["is_written"].flag();
    spec.isSeed = entry["role"].string() == "seed";
  }
  return specs;
}

static Signature readSignature(const Json &json) {
  Signature signature;
  signature.arguments = readSpecs(json["arguments"]);
  signature.results = readSpecs(json["results"]);
  signature.isParallel = json["is_parallel"].flag();
  for (const Json &entry : json["sites"].array()) {
    Site &site = signature.sites.emplace_back();
    site.kernel = entry["kernel"].string();
    for (const Json &line : entry["lines"].array())
      site.lines.push_back(line.string());
  }
  return signature;
}

namespace {

/// A safetensors file: the length of its header, the header, and the data.
struct Safetensors {
  explicit Safetensors(const std::string &path) : file(path) {
    uint64_t length = 0;
    require(file.bytesLeft() >= sizeof length, "its weights are cut short");
    file.read(&length, sizeof length);
    require(file.bytesLeft() >= length, "its weights are cut short");
    header = Json::parse(file.read(length));
  }

  /// The size of the next tensor, which the caller then reads. They lie end to
  /// end.
  uint64_t begin(const std::string &name) {
    const Json::Array &offsets = header[name]["data_offsets"].array();
    uint64_t first = offsets.at(0).integer(), last = offsets.at(1).integer();
    require(first == end && first <= last, "its weights have been rewritten");
    require(last - first <= file.bytesLeft(), "its weights are cut short");
    end = last;
    return last - first;
  }

  /// Reads in pieces, so that each is still in the cache for its checksum.
  void read(void *destination, uint64_t bytes) {
    constexpr uint64_t kPieceBytes = 256 << 10;
    for (uint64_t done = 0; done < bytes; done += kPieceBytes) {
      char *piece = static_cast<char *>(destination) + done;
      uint64_t size = std::min(kPieceBytes, bytes - done);
      file.read(piece, size);
      checksum = crc32({piece, size}, checksum);
    }
  }

  File file;
  Json header;
  uint64_t end = 0;
  uint32_t checksum = 0;
};

} // namespace

/// The code trusts the signature, so a manifest that differs at all is refused.
static void checkSignature(std::string_view manifest, const Json &metadata) {
  require(metadata["manifest_crc32"].string() ==
              std::to_string(crc32(manifest)),
          "its manifest has been changed, or its weights are another bundle's");
}

static uint64_t countBytes(const TensorSpec &spec,
                           std::span<const int64_t> shape) {
  uint64_t bytes = spec.elementBytes;
  for (int64_t size : shape)
    bytes *= size;
  return bytes;
}

/// The file is named after a checksum: that of the manifest without its last
/// entry, which is this name, and then of the tensors.
void Bundle::readWeights(const std::string &folder, const Json &manifest) {
  const std::string &name = manifest["weights"].string();
  Safetensors tensors(folder + "/" + name);
  checkSignature(manifestText, tensors.header["__metadata__"]);
  tensors.checksum =
      crc32(manifestText.substr(0, manifestText.rfind(',')) + "\n}");

  auto bytes = static_cast<int64_t>(tensors.begin("weights"));
  require(bytes == manifest["weight_bytes"].integer(),
          "its weights have been rewritten");
  if (!weights.reserve(bytes))
    throw std::bad_alloc();
  tensors.read(weights.data(), bytes);
  const Json &arguments = manifest["signature"]["arguments"];
  std::vector<TensorSpec> specs = readSpecs(arguments);
  for (size_t i = 0; i < specs.size(); ++i) {
    if (arguments.array()[i]["role"].string() != "buffer")
      continue;
    uint64_t size = tensors.begin("state." + std::to_string(state.size()));
    require(size == countBytes(specs[i], specs[i].shape),
            "its weights have been rewritten");
    tensors.read(state.emplace_back(size).data(), size);
  }
  require(tensors.file.bytesLeft() == 0, "its weights have been rewritten");

  std::array<char, sizeof "weights-00000000.safetensors"> expected{};
  (void)std::snprintf(expected.data(), expected.size(),
                      "weights-%08x.safetensors", tensors.checksum);
  require(name == expected.data(),
          "its weights are damaged: they don't match their checksum");
}

void Bundle::load(const std::string &folder, int threads) {
  manifestText = File(folder + "/manifest.json").readAll();
  Json manifest = Json::parse(manifestText);
  int64_t version = manifest["format_version"].integer();
  require(version == kFormatVersion,
          "it has format version " + std::to_string(version) +
              ", and this Linstock reads version " +
              std::to_string(kFormatVersion) + ": upgrade Linstock");
  checkProcessor(manifest["target"]);

  Signature signature = readSignature(manifest["signature"]);
  readWeights(folder, manifest);
  signature.weightBytes = weights.size();
  std::string library = folder + "/" + manifest["library"].string();
  std::string code = File(library).readAll();
  require(crc32(code) == manifest["library_crc32"].integer(),
          "its library is damaged, or is another bundle's");

  // The library takes its maths from the process.
  dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
  shareOpenMPThreads();
  PrivateFile copy(code);
  executable = std::make_unique<Executable>(
      copy.getPath().empty() ? library : copy.getPath(), std::move(signature),
      weights.data(), threads ? threads : countProcessors());
}

Bundle::Bundle(const std::string &folder, int threads) {
  constexpr int kMaxThreads = 1024;
  if (threads < 0 || threads > kMaxThreads)
    throw Error(LINSTOCK_VALUE_ERROR, "there can be at most 1024 threads");
  try {
    load(folder, threads);
  } catch (const std::bad_alloc &) {
    throw;
  } catch (const std::exception &error) {
    throw Error(LINSTOCK_VALUE_ERROR,
                "cannot load the bundle '" + folder + "': " + error.what());
  }
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

bool Bundle::takesSeed() const {
  const std::vector<TensorSpec> &all = getSignature().arguments;
  return !all.empty() && all.back().isSeed;
}

std::span<const TensorSpec> Bundle::getInputs() const {
  std::span all(getSignature().arguments);
  return all.first(all.size() - state.size() - takesSeed());
}

/// The code was compiled for separate tensors.
void Bundle::refuseOverlap(std::span<const Argument> inputs) const {
  std::span<const TensorSpec> specs = getInputs();
  auto extent = [&](size_t i) {
    auto begin = reinterpret_cast<uintptr_t>(inputs[i].data);
    return std::pair(begin, begin + countBytes(specs[i], inputs[i].shape));
  };
  for (size_t i = 0; i < specs.size(); ++i)
    for (size_t j = 0; specs[i].isWritten && j < specs.size(); ++j)
      if (i != j && std::max(extent(i).first, extent(j).first) <
                        std::min(extent(i).second, extent(j).second))
        throw Error(LINSTOCK_VALUE_ERROR,
                    "argument '" + specs[i].name +
                        "' is written, and shares memory with '" +
                        specs[j].name + "': pass a copy of one of them");
}

std::vector<Result> Bundle::run(std::vector<Argument> arguments,
                                std::vector<Timing> *profile) {
  const std::vector<TensorSpec> &specs = getSignature().arguments;
  size_t count = getInputs().size();
  if (arguments.size() < count || arguments.size() > count + takesSeed())
    throw Error(LINSTOCK_TYPE_ERROR, "expected " + std::to_string(count) +
                                         " inputs, got " +
                                         std::to_string(arguments.size()));
  refuseOverlap(arguments);
  uint64_t seed = 0;
  if (arguments.size() < count + takesSeed()) {
    std::random_device entropy;
    seed = std::uniform_int_distribution<uint64_t>()(entropy);
    arguments.push_back({&seed, specs.back().dtype, {}});
  }

  std::unique_lock lock(stateMutex, std::defer_lock);
  if (!state.empty())
    lock.lock();
  std::vector<std::vector<char>> copy = profile ? state : decltype(state)();
  for (std::vector<char> &buffer : profile ? copy : state) {
    arguments.insert(arguments.begin() + static_cast<ptrdiff_t>(count),
                     {buffer.data(), specs[count].dtype, specs[count].shape});
    ++count;
  }
  return executable->run(arguments, profile);
}

} // namespace linstock::runtime
