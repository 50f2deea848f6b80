// Reading and writing at indices, and finding them.

#include "Conversion/OnnxToTorch/Node.h"

namespace mlir::linstock::onnx {

/// Counts negative indices from the end. PyTorch's rule checks them.
static Tensor wrapIndices(const Tensor &indices, const Int &size) {
  Tensor wide = indices.to(DType::Int64);
  return where(wide < 0, wide + size, wide);
}

static Tensor gatherElements(const Node &node) {
  int64_t axis = node.integer("axis", 0);
  return node[0]("gather", axis, wrapIndices(node[1], node[0].size(axis)));
}

/// The coordinates along the last dimension of `indices`, one tensor for each.
static Tensors unbindCoordinates(const Tensor &indices, int64_t most) {
  std::optional<int64_t> count = indices.size(-1).constant();
  if (!count || *count > most)
    refuse("the last size of its indices must be static, and within the rank");
  Tensors coordinates;
  for (int64_t position : llvm::seq(*count))
    coordinates.push_back(indices.to(DType::Int64).select(-1, position));
  return coordinates;
}

static Tensor gatherNd(const Node &node) {
  Tensor x = node[0], indices = node[1];
  int64_t batch = node.integer("batch_dims", 0);
  if (batch < 0 || batch >= std::min(x.rank(), indices.rank()))
    refuse("it has too many dimensions of batch");
  Tensors subscript;
  for (int64_t axis : llvm::seq(batch))
    subscript.push_back(
        iota(node.builder(), x.size(axis)).along(axis, indices.rank() - 1));
  llvm::append_range(subscript, unbindCoordinates(indices, x.rank() - batch));
  if (subscript.empty())
    refuse("its indices have no coordinates");
  return x("index.Tensor", subscript);
}

/// PyTorch's name for the node's reduction, or nothing.
static StringRef readReduction(const Node &node) {
  constexpr std::array<StringRef, 6> names{"",     "sum",  "prod",
                                           "amax", "amin", "mean"};
  return names[node.choice("reduction",
                           {"none", "add", "mul", "max", "min", "mean"})];
}

static Tensor scatterAlong(const Node &node, const Tensor &x, int64_t axis,
                           const Tensor &indices, const Tensor &updates) {
  StringRef reduction = readReduction(node);
  return reduction.empty()
             ? x("scatter.src", axis, indices, updates)
             : x("scatter_reduce.two", axis, indices, updates, reduction);
}

static Tensor scatterElements(const Node &node) {
  int64_t axis = node.integer("axis", 0);
  return scatterAlong(node, node[0], axis,
                      wrapIndices(node[1], node[0].size(axis)), node[2]);
}

static Tensor scatterNd(const Node &node) {
  Tensor x = node[0];
  Tensors coordinates = unbindCoordinates(node[1], x.rank());
  StringRef reduction = readReduction(node);
  if (!coordinates.empty() && (reduction.empty() || reduction == "sum"))
    return x("index_put", coordinates, node[2], !reduction.empty());
  // As a matrix, each index selects a row.
  Ints sizes = x.sizes(), ofIndices = node[1].sizes();
  ArrayRef<Int> outer = ArrayRef(sizes).take_front(coordinates.size());
  Int width = product(ArrayRef(sizes).drop_front(outer.size()));
  Int count = product(ArrayRef(ofIndices).drop_back());
  Tensor rows = iota(node.builder(), product(outer)).reshape(outer);
  if (!coordinates.empty())
    rows = rows("index.Tensor", coordinates).reshape({count, 1});
  return scatterAlong(node, x.reshape({product(outer), width}), 0,
                      rows.expand({count, width}),
                      node[2].reshape({count, width}))
      .reshape(sizes);
}

static Tensor tensorScatter(const Node &node) {
  Builder &builder = node.builder();
  Tensor cache = node[0], update = node[1];
  int64_t axis = cache.wrap(node.integer("axis", -2));
  if (axis == 0)
    refuse("its axis must not be that of the batch");
  Tensor positions = iota(builder, update.size(axis)).unsqueeze(0);
  if (node.has(2))
    positions = positions + node[2].unsqueeze(1);
  if (node.choice("mode", {"linear", "circular"}))
    positions = positions % cache.size(axis);
  Ints sizes(cache.rank(), 1);
  sizes[0] = positions.size(0);
  sizes[axis] = positions.size(1);
  return cache("scatter.src", axis,
               positions.reshape(sizes).expand(update.sizes()), update);
}

/// A row for each element that is not zero.
static Tensor findNonzero(const Tensor &x) {
  return {x.builder(), x.builder().callOnce("nonzero", x.value())};
}

static Tensor nonZero(const Node &node) {
  Tensor x = node[0];
  if (x.rank() > 0)
    return findNonzero(x).transpose(0, 1);
  return findNonzero(x.unsqueeze(0)).transpose(0, 1).slice(0, 0, 0);
}

/// The input, which is flattened unless the node names an axis, and that axis.
static std::pair<Tensor, int64_t> alongAxisOrFlat(const Node &node) {
  Tensor x = node.has("axis") ? node[0] : node[0].reshape({node[0].numel()});
  return {x, x.wrap(node.integer("axis", 0))};
}

static Tensor compress(const Node &node) {
  auto [x, axis] = alongAxisOrFlat(node);
  return x("index_select", axis,
           findNonzero(node[1].ofRank(1, "condition")).squeeze(1));
}

static Results unique(const Node &node) {
  Builder &builder = node.builder();
  auto [x, axis] = alongAxisOrFlat(node);
  Tensors found = x.rank() == 1
                      ? x.callAll("_unique2", true, true, true)
                      : x.callAll("unique_dim", axis, true, true, true);
  Tensor values = found[0], inverse = found[1], counts = found[2];
  Tensor first = full(builder, {values.size(axis)}, 0,
                      DType::Int64)("scatter_reduce.two", 0, inverse,
                                    iota(builder, x.size(axis)), "amin", false);
  if (node.flag("sorted", true))
    return {values, first, inverse, counts};
  Tensors sorted = first.callAll("sort", 0);
  Tensor order = sorted[1];
  Tensor ranks = order("scatter.src", 0, order, iota(builder, order.size(0)));
  return {values.gather(axis, order), sorted[0], ranks.gather(0, inverse),
          counts.gather(0, order)};
}

static Tensor reverseSequence(const Node &node) {
  Tensor x = node[0];
  int64_t time = node.integer("time_axis", 0);
  Tensor steps = iota(node.builder(), x.size(time)).along(time, x.rank());
  Tensor lengths = node[1].along(node.integer("batch_axis", 1), x.rank());
  Tensor sources = where(steps < lengths, lengths - 1 - steps, steps);
  return x("gather", time, sources.expand(x.sizes()));
}

static Results topK(const Node &node) {
  Int count = node.version() < 10 ? node.integer("k") : node[1].integer();
  return node[0].callAll("topk", count, node.integer("axis", -1),
                         node.flag("largest", true));
}

void addIndexingRules(Registry &rules) {
  rules.add("Gather", [](const Node &node) {
    return node[0].gather(node.integer("axis", 0), node[1]);
  });
  rules.add("GatherElements", gatherElements);
  rules.add("GatherND", gatherNd);
  rules.add("Scatter ScatterElements", scatterElements);
  rules.add("ScatterND", scatterNd);
  rules.add("TensorScatter", tensorScatter);
  rules.add("NonZero", nonZero);
  rules.add("Compress", compress);
  rules.add("Unique", unique);
  rules.add("ReverseSequence", reverseSequence);
  rules.add("TopK", topK);
}

} // namespace mlir::linstock::onnx
