// Einstein summation, as contractions from left to right.

#include "Conversion/TorchToCore/Composites/Composites.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::linstock::torch {
namespace {

/// A tensor with a label for each dimension: a letter, or for those of an
/// ellipsis, -1 for its last, -2 for the one before, and so on.
struct Labelled {
  Tensor tensor;
  Dims labels;
};

} // namespace

static Dims readLabels(StringRef text, int64_t ellipsisRank) {
  auto [before, after] = text.split("...");
  Dims labels(before.begin(), before.end());
  if (text.contains("..."))
    llvm::append_range(labels, llvm::seq<int64_t>(-ellipsisRank, 0));
  llvm::append_range(labels, after);
  return labels;
}

static int64_t positionOf(const Dims &labels, int64_t label) {
  return llvm::find(labels, label) - labels.begin();
}

/// Sums over the labels that are not `needed`.
static Labelled keepOnly(const Labelled &x, const Dims &needed) {
  Dims kept, summed;
  for (auto [dim, label] : llvm::enumerate(x.labels))
    llvm::is_contained(needed, label) ? kept.push_back(label)
                                      : summed.push_back(dim);
  return {reduce(x.tensor, Combiner::Sum, summed, /*keepDims=*/false), kept};
}

static Labelled multiply(Labelled a, Labelled b, const Dims &needed) {
  auto with = [&](const Dims &labels) {
    return llvm::to_vector<4>(llvm::concat<const int64_t>(needed, labels));
  };
  a = keepOnly(a, with(b.labels));
  b = keepOnly(b, with(a.labels));
  Dims kept, summed;
  for (int64_t label : llvm::concat<int64_t>(a.labels, b.labels))
    if (Dims &kind = llvm::is_contained(needed, label) ? kept : summed;
        !llvm::is_contained(kind, label))
      kind.push_back(label);
  Dims axes = kept;
  axes.append(summed);

  auto stretch = [](const Labelled &x, const Labelled &other) {
    Shape shape = x.tensor.shape;
    for (auto [size, label] : llvm::zip(shape, x.labels))
      if (size == 1 && llvm::is_contained(other.labels, label))
        size = other.tensor.shape[positionOf(other.labels, label)];
    return broadcast(x.tensor, shape);
  };
  auto axesOf = [&](const Labelled &x) {
    return llvm::map_to_vector<4>(
        x.labels, [&](int64_t label) { return positionOf(axes, label); });
  };
  return {contract(stretch(a, b), axesOf(a), stretch(b, a), axesOf(b),
                   std::ssize(kept)),
          kept};
}

/// Sums over the dimensions that are not in `labels`, and orders the rest.
static Tensor arrange(const Labelled &x, Dims labels) {
  Labelled kept = keepOnly(x, labels);
  for (int64_t &label : labels)
    label = positionOf(kept.labels, label);
  return permute(kept.tensor, labels);
}

static bool hasRepeats(const Dims &labels) {
  return llvm::any_of(
      labels, [&](int64_t label) { return llvm::count(labels, label) > 1; });
}

/// A label that an operand repeats selects a diagonal.
static Labelled takeDiagonals(const Labelled &x) {
  if (!hasRepeats(x.labels))
    return x;
  Dims distinct;
  Shape shape, whole;
  for (auto [label, size] : llvm::zip(x.labels, x.tensor.shape)) {
    if (!llvm::is_contained(distinct, label)) {
      distinct.push_back(label);
      shape.push_back(size);
    }
    whole.push_back(shape[positionOf(distinct, label)]);
  }
  auto indices = llvm::map_to_vector(x.labels, [&](int64_t label) {
    return iota(*x.tensor.emitter, shape, positionOf(distinct, label));
  });
  return {gather(conform(x.tensor, whole), 0, indices), distinct};
}

static Datum einsum(Call &op) {
  std::string equation = op["equation"].string().str();
  llvm::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  auto texts = llvm::to_vector(llvm::split(left, ','));
  SmallVector<Tensor> tensors = op["tensors"].tensors();
  if (texts.size() != tensors.size())
    refuse("its equation has another number of operands");
  DType dtype = resultType(tensors);

  SmallVector<Labelled> operands;
  Dims all;
  int64_t ellipsisRank = 0;
  for (auto [text, tensor] : llvm::zip(texts, tensors)) {
    int64_t rest =
        std::max<int64_t>(tensor.rank() - std::ssize(readLabels(text, 0)), 0);
    Dims labels = readLabels(text, rest);
    if (std::ssize(labels) != tensor.rank())
      refuse("an operand needs a letter for each dimension");
    ellipsisRank = std::max(ellipsisRank, rest);
    operands.push_back(takeDiagonals({widen(convert(tensor, dtype)), labels}));
    all.append(labels);
  }
  Dims result = readLabels(right, ellipsisRank);
  if (left.size() == equation.size()) {
    result = readLabels("...", ellipsisRank);
    llvm::copy_if(all, std::back_inserter(result), [&](int64_t label) {
      return label > 0 && llvm::count(all, label) == 1;
    });
    llvm::sort(result);
  }

  Labelled total = operands.front();
  for (size_t next = 1; next < operands.size(); ++next) {
    Dims needed = result;
    for (const Labelled &later : llvm::drop_begin(operands, next + 1))
      needed.append(later.labels);
    total = multiply(total, operands[next], needed);
  }
  return convert(arrange(total, result), dtype);
}

static Datum tensorDot(Call &op) {
  Tensor a = op.self(), b = op["other"].tensor();
  DType dtype = resultType({a, b});
  Labelled lhs{widen(convert(a, dtype)), a.allDims()},
      rhs{widen(convert(b, dtype)),
          llvm::to_vector<4>(llvm::seq(a.rank(), a.rank() + b.rank()))};
  Dims ours = op["dims_self"].integers(), theirs = op["dims_other"].integers();
  if (ours.size() != theirs.size())
    refuse("it needs as many dimensions of one operand as of the other");
  Dims result = lhs.labels;
  result.append(rhs.labels);
  for (auto [i, j] : llvm::zip(ours, theirs)) {
    if (a.rank() == 0 || b.rank() == 0)
      refuse("a 0-d tensor has no dimension to sum over");
    llvm::erase(result, a.wrap(i));
    llvm::erase(result, std::exchange(rhs.labels[b.wrap(j)], a.wrap(i)));
  }
  if (hasRepeats(rhs.labels))
    refuse("it names a dimension twice");
  return convert(arrange(multiply(lhs, rhs, result), result), dtype);
}

void addEinsumComposites(Registry &rules) {
  rules.lower("einsum", einsum);
  rules.lower("tensordot", tensorDot);
}

} // namespace mlir::linstock::torch
