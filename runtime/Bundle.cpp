#include "runtime/Bundle.h"

#include "runtime/Json.h"
#include "runtime/Processor.h"
#include "runtime/Workers.h"

#include <algorithm>
#include <cstring>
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

static uint32_t crc32(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (char byte : bytes)
    crc = kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xff] ^ crc >> 8;
  return ~crc;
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
  explicit Safetensors(std::string_view file) {
    uint64_t length = 0;
    require(file.size() >= sizeof length, "its weights are cut short");
    std::memcpy(&length, file.data(), sizeof length);
    file.remove_prefix(sizeof length);
    require(file.size() >= length, "its weights are cut short");
    header = Json::parse(file.substr(0, length));
    data = file.substr(length);
  }

  /// The next tensor. They lie end to end.
  std::string_view take(const std::string &name) {
    const Json::Array &offsets = header[name]["data_offsets"].array();
    uint64_t begin = offsets.at(0).integer(), end = offsets.at(1).integer();
    require(end <= data.size(), "its weights are cut short");
    require(begin == taken && begin <= end, "its weights have been rewritten");
    taken = end;
    return data.substr(begin, end - begin);
  }

  Json header;
  std::string_view data;
  uint64_t taken = 0;
};

} // namespace

/// The code trusts the signature, so a manifest that differs at all is refused.
static void checkSignature(std::string_view manifest, const Json &metadata) {
  require(metadata["manifest_crc32"].string() ==
              std::to_string(crc32(manifest)),
          "its manifest has been changed, or its weights are another bundle's");
}

void Bundle::load(const std::string &folder, int threads) {
  manifestFile = std::make_unique<MappedFile>(folder + "/manifest.json");
  Json manifest = Json::parse(getManifest());
  int64_t version = manifest["format_version"].integer();
  require(version == kFormatVersion,
          "it has format version " + std::to_string(version) +
              ", and this Linstock reads version " +
              std::to_string(kFormatVersion) + ": upgrade Linstock");
  checkProcessor(manifest["target"]);

  weightsFile =
      std::make_unique<MappedFile>(folder + "/" + manifest["weights"].string());
  Safetensors tensors(weightsFile->contents());
  checkSignature(getManifest(), tensors.header["__metadata__"]);
  std::string library = folder + "/" + manifest["library"].string();
  require(crc32(MappedFile(library).contents()) ==
              manifest["library_crc32"].integer(),
          "its library is damaged, or is another bundle's");

  Signature signature = readSignature(manifest["signature"]);
  std::string_view weights = tensors.take("weights");
  signature.weightBytes = std::ssize(weights);
  for (const Json &entry : manifest["signature"]["arguments"].array()) {
    if (entry["role"].string() != "buffer")
      continue;
    std::string_view first =
        tensors.take("state." + std::to_string(state.size()));
    state.emplace_back(first.begin(), first.end());
  }
  require(
      tensors.taken == tensors.data.size() &&
          signature.weightBytes == manifest["weight_bytes"].integer() &&
          reinterpret_cast<uintptr_t>(weights.data()) % LINSTOCK_ALIGNMENT == 0,
      "its weights have been rewritten");

  // The library takes its maths from the process.
  dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
  shareOpenMPThreads();
  executable = std::make_unique<Executable>(
      library, std::move(signature), weights.data(),
      threads ? threads : countProcessors());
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
    uint64_t bytes = specs[i].elementBytes;
    for (int64_t size : inputs[i].shape)
      bytes *= size;
    auto begin = reinterpret_cast<uintptr_t>(inputs[i].data);
    return std::pair(begin, begin + bytes);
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
