// Each entry of a program, and each variant of an entry, derives its own
// tensors from the model's weights: scaled, concatenated, quantised or packed.
// This is value numbering over the nests that do so, which leaves one of each.

#include "Codegen/Nest/ShareConstants.h"

#include "Codegen/Nest/Fingerprint.h"

#include <map>

namespace mlir::linstock::codegen {
namespace {

class ConstantSharer {
public:
  explicit ConstantSharer(Program &program) : program(program) {}

  void run();

private:
  /// The nests that fill some buffers, and what they read. The buffers that
  /// they fill are null here.
  using Recipe = std::pair<Fingerprint, std::vector<const Buffer *>>;

  void findWriters();
  void redirect(Buffer *&buffer) const;
  void redirect(Nest &nest) const;
  void share(ArrayRef<Nest *> nests);

  Program &program;
  DenseMap<const Buffer *, SmallVector<Nest *, 1>> writers;
  /// Buffers that are read before they have their final values.
  DenseSet<const Buffer *> readEarly;
  std::map<Recipe, SmallVector<Buffer *, 1>> known;
  DenseMap<const Buffer *, Buffer *> replacements;
  DenseSet<const Nest *> redundant;
  Indices counterNames;
};

} // namespace

void ConstantSharer::findWriters() {
  DenseSet<const Buffer *> read;
  for (Nest &nest : program.nests()) {
    if (!nest.isConstant())
      continue;
    for (const Store &store : nest.stores) {
      const Buffer *buffer = store.access.buffer;
      if (!llvm::is_contained(writers[buffer], &nest))
        writers[buffer].push_back(&nest);
      if (read.contains(buffer))
        readEarly.insert(buffer);
    }
    nest.forEachLoad([&](const Node &load) {
      if (!nest.writes(load.access.buffer))
        read.insert(load.access.buffer);
    });
  }
}

void ConstantSharer::redirect(Buffer *&buffer) const {
  if (Buffer *kept = replacements.lookup(buffer))
    buffer = kept;
}

void ConstantSharer::redirect(Nest &nest) const {
  bool isAffected = false;
  nest.forEachAccess([&](const Access &access) {
    isAffected |= replacements.contains(access.buffer);
  });
  if (isAffected)
    nest.rewriteAccesses([&](Access &access) { redirect(access.buffer); });
  redirect(nest.schedule.panels);
  redirect(nest.schedule.encodedPanels);
}

void ConstantSharer::share(ArrayRef<Nest *> nests) {
  Kernel together;
  SmallVector<Buffer *, 1> filled;
  for (const Nest *nest : nests) {
    for (const Store &store : nest->stores) {
      Buffer *buffer = store.access.buffer;
      if (readEarly.contains(buffer) || ArrayRef(writers.at(buffer)) != nests)
        return;
      filled.push_back(buffer);
    }
    together.nests.push_back(*nest);
  }
  Fingerprint print(together, counterNames);
  std::vector<const Buffer *> sources;
  for (const Buffer *buffer : print.getBuffers()) {
    if (readEarly.contains(buffer))
      return;
    sources.push_back(llvm::is_contained(filled, buffer) ? nullptr : buffer);
  }
  auto [first, isNew] =
      known.try_emplace({std::move(print), std::move(sources)}, filled);
  if (isNew)
    return;
  for (auto [own, kept] : llvm::zip_equal(filled, first->second))
    replacements[own] = kept;
  redundant.insert_range(nests);
}

void ConstantSharer::run() {
  findWriters();
  for (Section &section : program.sections) {
    section.rewriteAccesses([&](Access &access) { redirect(access.buffer); });
    for (Nest &nest : section.nests) {
      redirect(nest);
      if (!nest.isConstant())
        continue;
      ArrayRef<Nest *> all = writers.at(nest.stores.front().access.buffer);
      if (all.back() == &nest)
        share(all);
    }
  }
  for (Section &section : program.sections)
    section.nests.remove_if(
        [&](const Nest &nest) { return redundant.contains(&nest); });
}

void shareConstants(Program &program) { ConstantSharer(program).run(); }

} // namespace mlir::linstock::codegen
