// A bundle with any manifest and any weights either loads or is refused.
//
// The input is a manifest, a null character, and the header of the weights.

#include "runtime/Bundle.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/FileSystem.h"

#include <filesystem>
#include <fstream>

namespace fs = std::filesystem;

namespace {

/// A copy of the tests' bundle.
struct Folder {
  Folder() {
    llvm::SmallString<128> name;
    if (llvm::sys::fs::createUniqueDirectory("linstock-fuzz", name))
      std::abort();
    path = name.c_str();
    fs::copy(LINSTOCK_BUNDLE, path);
    for (const fs::path &file : fs::directory_iterator(path))
      if (file.extension() == ".safetensors")
        weights = file;
    std::ifstream stream(weights);
    data.assign(std::istreambuf_iterator(stream), {});
    data.erase(0, kHeaderEnd);
  }
  ~Folder() { fs::remove_all(path); }

  static constexpr uint64_t kHeaderEnd = 4096;
  fs::path path, weights;
  std::string data;
};

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static const Folder folder;
  auto [manifest, entries] = llvm::StringRef(data, size).split('\0');
  // With a wrong checksum, little of the manifest would be read.
  std::string header =
      R"({"__metadata__": {"manifest_crc32": ")" +
      std::to_string(llvm::crc32(llvm::arrayRefFromStringRef(manifest))) +
      "\"}" + entries.str();
  uint64_t length = Folder::kHeaderEnd - sizeof length;
  header.resize(length, ' ');
  std::ofstream(folder.path / "manifest.json") << manifest.str();
  std::ofstream(folder.weights)
          .write(reinterpret_cast<char *>(&length), sizeof length)
      << header << folder.data;
  try {
    auto bundle = linstock::runtime::Bundle::load(folder.path, 1);
    if (bundle.session->getSignature().entries.empty())
      std::abort();
  } catch (const linstock::runtime::Error &) {
    return 0;
  }
  return 0;
}
