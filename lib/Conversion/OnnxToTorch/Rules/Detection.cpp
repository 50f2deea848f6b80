// The operators of object detection.

#include "Conversion/OnnxToTorch/Regions.h"
#include "Conversion/OnnxToTorch/Rules/Shared.h"

namespace mlir::linstock::onnx {
namespace {

/// One of the two elements that a coordinate lies between.
struct Tap {
  Tensor index, weight;
};
using Taps = std::array<Tap, 2>;

} // namespace

/// An element that is outside has no weight.
static Taps findTaps(const Tensor &at, const Int &size) {
  Tensor below = at("floor");
  auto tap = [&](const Tensor &position, const Tensor &weight) {
    Tensor isInside = (position >= 0) & (position < size);
    return Tap{where(isInside, position, 0).to(DType::Int64),
               where(isInside, weight, 0)};
  };
  return {tap(below, 1 - (at - below)), tap(below + 1, at - below)};
}

/// Combines the weighted elements at the corners around some coordinates.
/// `leading` index the dimensions before those.
static Tensor sampleCorners(const Tensor &x, const Tensors &leading,
                            ArrayRef<Taps> taps, StringRef combiner) {
  Tensor result = x;
  for (size_t corner : llvm::seq(size_t(1) << taps.size())) {
    Tensors subscript = leading;
    Tensor weight = Term(1).beside(x);
    for (auto [axis, pair] : llvm::enumerate(taps)) {
      const Tap &tap = pair[(corner >> axis) & 1];
      subscript.push_back(tap.index);
      weight = weight * tap.weight;
    }
    Tensor term = x("index.Tensor", subscript) * weight;
    result = corner ? binary(combiner, result, term) : term;
  }
  return result;
}

/// The dimensions of its samples are the region, the channel, the bin's row and
/// column, and the sample's row and column within that.
static Tensor roiAlign(const Node &node) {
  Builder &builder = node.builder();
  Tensor x = node[0].ofRank(4, "X").widened();
  bool isAligned =
      node.version() >= 16 && !node.choice("coordinate_transformation_mode",
                                           {"half_pixel", "output_half_pixel"});
  Tensor corners = node[1].to(x.dtype()) * node.real("spatial_scale", 1) -
                   (isAligned ? 0.5 : 0);
  int64_t ratio = node.integer("sampling_ratio", 0);
  Tensor count = Term(1).beside(x), isUsed = full(builder, {}, 1, DType::Bool);
  SmallVector<Taps, 2> taps;
  for (int64_t axis : {0, 1}) {
    int64_t bins = node.integer(axis ? "output_width" : "output_height", 1);
    Tensor start = corners.select(1, 1 - axis).along(0, 6);
    Tensor length = corners.select(1, 3 - axis).along(0, 6) - start;
    Tensor bin = (isAligned ? length : maximum(length, 1)) / bins;
    // Regions differ in their numbers of samples, so some go unused.
    Tensor samples =
        ratio > 0 ? Term(ratio).beside(x) : maximum(bin("ceil"), 0);
    Int most = ratio > 0 ? ratio
                         : max(reduceToExtreme(samples.to(DType::Int64),
                                               {0, 1, 2, 3, 4, 5}, false, true)
                                   .integer(),
                               1);
    Tensor sample = iota(builder, most).to(x.dtype()).along(4 + axis, 6);
    Tensor at = start +
                iota(builder, bins).to(x.dtype()).along(2 + axis, 6) * bin +
                (sample + 0.5) * bin / maximum(samples, 1);
    Int size = x.size(2 + axis);
    for (Tap &tap : taps.emplace_back(findTaps(clamp(at, 0, size - 1), size)))
      tap.weight = where((at >= -1) & (at <= size), tap.weight, 0);
    isUsed = isUsed & (sample < samples);
    count = count * samples;
  }
  Tensors leading{node[2].along(0, 6), iota(builder, x.size(1)).along(1, 6)};
  Tensor y =
      node.choice("mode", {"avg", "max"})
          ? where(count > 0,
                  where(isUsed, sampleCorners(x, leading, taps, "maximum"),
                        -HUGE_VAL),
                  0)("amax", Dims{4, 5})
          : (where(isUsed, sampleCorners(x, leading, taps, "add.Tensor"), 0) /
             maximum(count, 1))("sum.dim_IntList", Dims{4, 5});
  return y.to(node[0].dtype());
}

/// Takes the maximum over rows and then over columns, each under a mask.
static Tensor maxRoiPool(const Node &node) {
  Builder &builder = node.builder();
  Tensor regions = node[1].widened();
  Dims bins = node.integers("pooled_shape", 2, 1);
  Tensor scaled = regions * node.real("spatial_scale", 1);
  Tensor corners = (scaled("abs") + 0.5)("floor") * scaled("sign");
  Tensor y = node[0].ofRank(4, "X")("index_select", 0,
                                    regions.select(1, 0).to(DType::Int64));
  Tensor isFilled = full(builder, {}, 1, DType::Bool);
  for (int64_t axis : {0, 1}) {
    Tensor start = corners.select(1, 2 - axis).along(0, 5);
    Tensor length = corners.select(1, 4 - axis).along(0, 5) - start + 1;
    Tensor bin = maximum(length, 1) / bins[axis];
    Tensor number = iota(builder, bins[axis]).to(bin.dtype()).unsqueeze(1);
    Tensor at = iota(builder, y.size(2)).to(bin.dtype());
    Tensor isInside = (at >= (number * bin)("floor") + start) &
                      (at < ((number + 1) * bin)("ceil") + start);
    y = where(isInside, y.transpose(2, 3).unsqueeze(3), -HUGE_VAL)("amax",
                                                                   Dims{4});
    isFilled =
        (axis ? isFilled.transpose(2, 3) : isFilled) & isInside("any.dim", 4);
  }
  return where(isFilled, y, 0);
}

static Tensor deformConv(const Node &node) {
  Builder &builder = node.builder();
  Tensor x = node[0].widened(), filter = node[1].widened(), offsets = node[2];
  if (x.rank() < 3 || x.rank() > 5 || filter.rank() != x.rank() ||
      offsets.rank() != x.rank())
    refuse("its input, its weight and its offsets need one rank, from 3 to 5");
  Windows windows(node, ArrayRef<Int>(filter.sizes()).drop_front(2));
  Ints counts = ArrayRef<Int>(offsets.sizes()).drop_front(2),
       grid = windows.sizes;
  llvm::append_range(grid, counts);
  int64_t groups = node.integer("group", 1),
          sets = node.integer("offset_group", 1);
  Int batch = x.size(0), area = product(windows.sizes),
      places = product(counts);

  // Samples lie along the batch, the set of offsets, the channel within that,
  // the element of the window, and the window.
  Ints split = x.sizes();
  split[1] = split[1] / sets;
  split.insert(split.begin() + 1, sets);
  offsets =
      offsets.widened().reshape({batch, sets, 1, area, windows.rank(), places});
  SmallVector<Taps, 3> taps;
  for (int64_t axis : llvm::seq(windows.rank())) {
    Tensor regular = windows.positions(builder, axis, counts)
                         .expand(grid)
                         .reshape({area, places});
    taps.push_back(findTaps(offsets.select(4, axis) + regular.to(x.dtype()),
                            x.size(2 + axis)));
  }
  Tensors leading;
  for (int64_t axis : {0, 1, 2})
    leading.push_back(iota(builder, split[axis]).along(axis, 5));
  Tensor samples = sampleCorners(x.reshape(split), leading, taps, "add.Tensor");
  if (node.has(4))
    samples =
        samples * node[4].widened().reshape({batch, sets, 1, area, places});

  Int depth = filter.size(1) * area;
  counts.insert(counts.begin(), {batch, filter.size(0)});
  Tensor y = matmul(filter.reshape({groups, filter.size(0) / groups, depth}),
                    samples.reshape({batch, groups, depth, places}))
                 .reshape(counts);
  return (node.has(3) ? y + node[3].widened().along(1, y.rank()) : y)
      .to(node[0].dtype());
}

/// Each trip picks the best box that is left, in every image and class at once.
static Tensor nonMaxSuppression(const Node &node) {
  Builder &builder = node.builder();
  Tensor boxes = node[0].ofRank(3, "boxes").unsqueeze(1);
  Tensor scores = node[1].ofRank(3, "scores");
  Tensors lows, highs;
  for (int64_t axis : {0, 1}) {
    Tensor a = boxes.select(3, axis), b = boxes.select(3, axis + 2);
    bool isCentered = node.flag("center_point_box");
    lows.push_back(isCentered ? a - b / 2 : minimum(a, b));
    highs.push_back(isCentered ? a + b / 2 : maximum(a, b));
  }
  Tensor areas = (highs[0] - lows[0]) * (highs[1] - lows[1]);
  Term threshold = node.has(3) ? Term(node[3].reshape({})) : Term(0);
  Tensor candidates = node.has(4)
                          ? scores > node[4].reshape({})
                          : full(builder, scores.sizes(), 1, DType::Bool);
  auto pick = [&](const Int &, const Results &carried) {
    const Tensor &isLeft = carried.front().tensor();
    Tensor keys =
        where(isLeft, maximum(scores, std::numeric_limits<float>::lowest()),
              -HUGE_VAL);
    Tensor best = keys("argmax", 2, true);
    auto ofBest = [&](const Tensor &all) {
      return all.expand(scores.sizes())("gather", 2, best);
    };
    Tensor shared = Term(1).beside(scores);
    for (auto [low, high] : llvm::zip(lows, highs))
      shared =
          shared *
          maximum(minimum(high, ofBest(high)) - maximum(low, ofBest(low)), 0);
    Tensor overlaps =
        (shared > 0) & (shared / (areas + ofBest(areas) - shared) > threshold);
    Tensor stays =
        isLeft & unary("logical_not", overlaps) &
        unary("logical_not", equal(iota(builder, scores.size(2)), best));
    return Trip{
        stays, {where(ofBest(isLeft), best, -1).squeeze(2)}, stays("any")};
  };
  Int limit = min(node.has(2) ? node[2].integer() : 0, scores.size(2));
  if (limit == 0)
    return full(builder, {0, 3}, 0, DType::Int64);
  Tensor picks = loop(builder, limit, candidates("any"), candidates, pick)[1]
                     .tensor()
                     .moveAxis(0, 2);
  Tensor places = (picks >= 0)("nonzero");
  Tensors columns{places.select(1, 0), places.select(1, 1),
                  places.select(1, 2)};
  columns.back() = picks("index.Tensor", columns);
  return stack(columns, 1);
}

void addDetectionRules(Registry &rules) {
  rules.add("RoiAlign", roiAlign);
  rules.add("MaxRoiPool", maxRoiPool);
  rules.add("DeformConv", deformConv);
  rules.add("NonMaxSuppression", nonMaxSuppression);
}

} // namespace mlir::linstock::onnx
