// A scatter or an insertion is traced as a copy and a write over that copy.
// Where nothing needs the original any more, the two can be one buffer.

#include "Codegen/Nest/Stages.h"

namespace mlir::linstock::codegen {

using Home = Buffer::Home;

/// The source and destination of a nest that copies a whole buffer as it is.
static std::pair<Buffer *, Buffer *> asCopy(const Nest &nest) {
  if (nest.stores.size() != 1 || !nest.isElementwise() || !nest.checks.empty())
    return {};
  const Access &to = nest.stores.front().access;
  const Node &value = *nest.stores.front().value;
  const Access &from = value.access;
  if (value.kind != Node::Kind::Load || from.isIndirect() || to.isIndirect() ||
      from.indices != to.indices || from.buffer->shape != to.buffer->shape ||
      nest.points() != to.buffer->size() || from.buffer->isConstant)
    return {};
  return {from.buffer, to.buffer};
}

void elideCopies(Program &program) {
  // For each buffer: the nests that touch it, in order.
  DenseMap<Buffer *, SmallVector<Nest *>> users;
  DenseMap<const Nest *, const Section *> sections;
  DenseSet<const Buffer *> readByEntry;
  for (Section &section : program.sections) {
    section.forEachAccess(
        [&](const Access &access) { readByEntry.insert(access.buffer); });
    for (Nest &nest : section.nests) {
      sections[&nest] = &section;
      nest.forEachAccess([&](const Access &access) {
        if (auto &list = users[access.buffer];
            list.empty() || list.back() != &nest)
          list.push_back(&nest);
      });
    }
  }
  // One from an earlier section may be needed again, by the next turn of a
  // loop.
  auto isLocal = [&](Buffer *buffer, const Nest &user) {
    return buffer && buffer->home == Home::Temporary &&
           !readByEntry.contains(buffer) &&
           sections[users[buffer].front()] == sections[&user];
  };
  auto replace = [&](Buffer *from, Buffer *to) {
    SmallVector<Nest *> moved = std::move(users[from]);
    for (Nest *nest : moved)
      nest->rewriteAccesses([&](Access &access) {
        access.buffer = access.buffer == from ? to : access.buffer;
      });
    return moved;
  };
  auto countWriters = [&](Buffer *buffer) {
    return llvm::count_if(users[buffer],
                          [&](Nest *nest) { return nest->writes(buffer); });
  };

  // A temporary that dies in a copy lives on as the copy.
  for (Nest &nest : program.nests()) {
    auto [from, to] = asCopy(nest);
    if (!isLocal(from, nest) || to->home != Home::Temporary ||
        readByEntry.contains(to) || users[from].back() != &nest ||
        users[to].front() != &nest)
      continue;
    SmallVector<Nest *> moved = replace(to, from);
    users[from].append(moved.begin() + 1, moved.end());
  }

  // What is built in pieces is built where it has to end up: in a result, a
  // variable, or the argument that it started as a copy of.
  for (Nest &nest : program.nests()) {
    auto [from, to] = asCopy(nest);
    if (!isLocal(from, nest) || countWriters(from) < 2)
      continue;
    Nest *first = users[from].front();
    // Those that follow an argument's update are on other paths to a return.
    ArrayRef<Nest *> others = ArrayRef(users[to]).take_until(
        [&](Nest *user) { return user == &nest; });
    // A loop overwrites its variable, so nothing may need the original later.
    bool isLastUse = users[from].back() == &nest;
    if (to->home == Home::Result || (to->home == Home::Variable && isLastUse) ||
        (to->home == Home::Argument && isLastUse &&
         asCopy(*first).first == to && others.back() == first))
      replace(from, to);
  }

  for (Section &section : program.sections)
    section.nests.remove_if([](const Nest &nest) {
      auto [from, to] = asCopy(nest);
      return from && from == to;
    });
}

} // namespace mlir::linstock::codegen
