// Lists and tuples whose elements are known.

#include "Dialect/Torch/Aliases.h"
#include "Dialect/Torch/Simplify/Simplifier.h"

namespace mlir::linstock::torch {

/// The tensor that `list` is the sizes of, if its rank is known.
static Value getMeasured(Value list) {
  auto op = list.getDefiningOp<AtenOp>();
  if (!op || op.getOperatorName() != "aten.size")
    return nullptr;
  Value tensor = op->getOperand(0);
  return getContents(tensor.getType()).getRanked() ? tensor : nullptr;
}

static std::optional<int64_t> getLength(Value list, Operation *at) {
  if (!isa<ListType>(list.getType()) || !isIntact(list, at))
    return std::nullopt;
  if (auto made = list.getDefiningOp<ListConstructOp>())
    return made.getElements().size();
  if (Value tensor = getMeasured(list))
    return getContents(tensor.getType()).getShape().size();
  return std::nullopt;
}

std::optional<SmallVector<Value>> Simplifier::getElements(Value list) {
  std::optional<int64_t> length = getLength(list, op);
  if (!length)
    return std::nullopt;
  if (auto made = list.getDefiningOp<ListConstructOp>())
    return SmallVector<Value>(made.getElements());
  return llvm::map_to_vector(llvm::seq(*length), [&](int64_t dim) {
    return call("size.int", {getMeasured(list), dim});
  });
}

Value Simplifier::makeList(Type type, ValueRange elements) {
  return ListConstructOp::create(*this, type, elements);
}

/// A constant index, counted from the start, if it is within `length`.
static std::optional<int64_t> getPosition(Value index, int64_t length) {
  std::optional<int64_t> known = getConstantAs<int64_t>(index);
  if (!known || *known < -length || *known >= length)
    return std::nullopt;
  return *known < 0 ? *known + length : *known;
}

/// What `list[start:end:step]` selects.
static std::optional<SmallVector<int64_t>> getSlice(ValueRange bounds,
                                                    int64_t length) {
  std::optional<int64_t> step = getConstantAs<int64_t>(bounds[2]);
  if (!step || *step == 0 || !llvm::all_of(bounds, [](Value bound) {
        return getConstantArgument(bound).has_value();
      }))
    return std::nullopt;
  int64_t least = *step > 0 ? 0 : -1, most = least + length;
  auto resolve = [&](Value bound, int64_t fallback) {
    std::optional<int64_t> given = getConstantAs<int64_t>(bound);
    return given ? std::clamp(*given + (*given < 0 ? length : 0), least, most)
                 : fallback;
  };
  int64_t start = resolve(bounds[0], *step > 0 ? least : most),
          end = resolve(bounds[1], *step > 0 ? most : least);
  SmallVector<int64_t> positions;
  for (int64_t i = 0; i < llvm::divideCeilSigned(end - start, *step); ++i)
    positions.push_back(start + i * *step);
  return positions;
}

/// The overload of `eq` for `type`, or nothing.
static StringRef getEquality(Type type) {
  return isa<IntType>(type)      ? "eq.int"
         : isa<FloatType>(type)  ? "eq.float"
         : isa<StringType>(type) ? "eq.str"
                                 : "";
}

bool Simplifier::foldListRead(StringRef name) {
  if (op->getNumOperands() == 0 || op->getNumResults() != 1)
    return false;
  Value first = op->getOperand(0), last = op->getOperands().back();
  Type type = op->getResult(0).getType();
  if (auto tuple = first.getDefiningOp<TupleConstructOp>()) {
    auto position = getPosition(last, tuple->getNumOperands());
    return name == "TupleIndex" && position &&
           replaceWith(tuple->getOperand(*position));
  }
  std::optional<int64_t> length = getLength(first, op);
  if (!length)
    return false;
  auto elements = [&] { return *getElements(first); };
  auto fold = [&](StringRef combine, Argument total, ValueRange terms) {
    for (Value term : terms)
      total = call(combine, {total, term});
    return materialize(total);
  };

  if (name == "len")
    return replaceWith(*length);
  if (name == "list" || name == "copy")
    return replaceWith(makeList(type, elements()));
  if (auto position = getPosition(last, *length);
      position && name == "__getitem__")
    return replaceWith(elements()[*position]);
  if (auto positions = name == "slice"
                           ? getSlice(op->getOperands().drop_front(), *length)
                           : std::nullopt) {
    SmallVector<Value> all = elements();
    return replaceWith(
        makeList(type, llvm::map_to_vector(*positions,
                                           [&](int64_t i) { return all[i]; })));
  }
  constexpr int64_t mostRepeats = 1 << 16;
  if (auto count = getConstantAs<int64_t>(last);
      count && name == "mul" && *count <= mostRepeats) {
    SmallVector<Value> once = elements(), repeated;
    for (int64_t i = 0; i < *count; ++i)
      repeated.append(once);
    return replaceWith(makeList(type, repeated));
  }

  Type element = llvm::cast<ListType>(first.getType()).getElementType();
  if (isa<BoolType, IntType>(element) && (name == "all" || name == "any")) {
    auto flags = llvm::map_to_vector(elements(), [&](Value x) {
      return isa<IntType>(element) ? call("Bool.int", {x}) : x;
    });
    return replaceWith(fold(name == "all" ? "__and__.bool" : "__or__.bool",
                            name == "all", flags));
  }
  if (isa<IntType>(element) && name == "sum")
    return replaceWith(fold("add.int", 0, elements()));
  if (isa<IntType>(element) && isa<IntType>(type) && *length > 0 &&
      (name == "min" || name == "max"))
    return replaceWith(
        fold(("prim." + name + ".int").str(), elements()[0], elements()));
  StringRef equality = getEquality(element);
  if (name == "__contains__" && !equality.empty())
    return replaceWith(fold("__or__.bool", false,
                            llvm::map_to_vector(elements(), [&](Value x) {
                              return call(equality, {x, last});
                            })));

  std::optional<int64_t> otherLength = getLength(last, op);
  if (otherLength && name == "add") {
    SmallVector<Value> joined = elements();
    joined.append(*getElements(last));
    return replaceWith(makeList(type, joined));
  }
  if (!otherLength || equality.empty() || (name != "eq" && name != "ne"))
    return false;
  SmallVector<Value> ours = elements(), theirs = *getElements(last), matches;
  for (auto [a, b] : llvm::zip(ours, theirs))
    matches.push_back(call(equality, {a, b}));
  Value areEqual = fold("__and__.bool", length == otherLength, matches);
  return replaceWith(name == "eq" ? areEqual : call("__not__", {areEqual}));
}

/// A write becomes a new list, which everything after it uses.
bool Simplifier::foldListWrite(StringRef name) {
  if (op->getNumOperands() == 0 || !isWrite(op->getOpOperand(0)))
    return false;
  Value list = op->getOperand(0), last = op->getOperands().back();
  std::optional<int64_t> length = getLength(list, op);
  if (!length || list.getParentBlock() != op->getBlock())
    return false;
  Value second = op->getOperand(op->getNumOperands() > 1 ? 1 : 0);
  std::optional<int64_t> position = getPosition(second, *length),
                         gap = getConstantAs<int64_t>(second);
  bool extends = (name == "extend" || name == "add_") && getLength(last, op);
  if (!(name == "append" || name == "reverse" || extends ||
        (name == "insert" && gap) ||
        ((name == "_set_item" || name == "pop") && position)))
    return false;

  SmallVector<Value> elements = *getElements(list);
  Value popped;
  if (name == "append") {
    elements.push_back(last);
  } else if (name == "reverse") {
    std::ranges::reverse(elements);
  } else if (extends) {
    elements.append(*getElements(last));
  } else if (name == "insert") {
    elements.insert(
        elements.begin() + position.value_or(*gap < 0 ? 0 : *length), last);
  } else if (name == "_set_item") {
    elements[*position] = last;
  } else {
    popped = elements[*position];
    elements.erase(elements.begin() + *position);
  }
  Value written = makeList(list.getType(), elements);
  rewriter.replaceUsesWithIf(list, written, [&](OpOperand &use) {
    return op->isBeforeInBlock(
        op->getBlock()->findAncestorOpInBlock(*use.getOwner()));
  });
  return op->getNumResults() ? replaceWith(popped ? popped : written)
                             : replace(ValueRange());
}

} // namespace mlir::linstock::torch
