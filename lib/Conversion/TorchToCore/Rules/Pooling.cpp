// Pooling, and its gradients.

#include "Conversion/TorchToCore/Indices.h"
#include "Conversion/TorchToCore/Registry.h"
#include "Conversion/TorchToCore/Windows.h"

namespace mlir::linstock::torch {

namespace {

struct Pooling {
  Pooling(Call &op, size_t count)
      : windows(readWindows(op, op["kernel_size"].integers(count))),
        low(readPadding(op, count)), high(low) {
    if (op.self().shape.size() < count)
      refuse("its input has too few dimensions");
    sizes = Shape(ArrayRef<SymInt>(op.self().shape).take_back(count));
    if (!op["ceil_mode"].flag())
      return;
    // One more window may hang over the edge, unless it starts in the padding.
    for (auto [dim, size, stride] : llvm::enumerate(sizes, windows.strides)) {
      SymInt end = size + low[dim];
      SymInt last =
          SymInt::min((end + low[dim] - windows.span(dim)).ceilDiv(stride),
                      (end - 1).floorDiv(stride));
      high[dim] =
          SymInt::max(last * stride + windows.span(dim) - end, low[dim]);
    }
  }

  Tensor apply(const Tensor &x, Combiner combiner) const {
    Tensor padded = pad(x, low, high, identity(*x.emitter, x.dtype, combiner));
    return reduceWindows(padded, combiner, windows);
  }

  Windows windows;
  Shape low, high, sizes;
};

} // namespace

template <size_t count>
static Datum maxPool(Call &op) {
  return convert(Pooling(op, count).apply(widen(op.self()), Combiner::Max),
                 op.self().dtype);
}

/// The maximum of each window, and its index in the pooled dimensions,
/// flattened. That is the first of equal elements, but the last NaN.
/// `positions` are like those of `windowPositions`, but may lie outside
/// `input`.
static List maxAndIndex(const Tensor &input, SmallVector<Tensor> positions) {
  Emitter &emitter = *input.emitter;
  Tensor x = widen(input), index = fromSize(emitter, 0);
  Tensor isInside = constant(emitter, DType::Bool, 1.0);
  int64_t first = x.rank() - std::ssize(positions);
  Dims window;
  for (Tensor &position : positions) {
    window.push_back(first + std::ssize(window));
    const SymInt &size = x.shape[window.back()];
    emitter.require(emitter.isAtLeast(size, 1), core::valueError,
                    "an empty dimension can't be pooled");
    Tensor limit = fromSize(emitter, size);
    isInside = isInside & (position >= 0) & (position < limit);
    position = minimum(maximum(position, 0), limit - 1);
    index = index * limit + position;
  }
  Tensor elements = where(isInside, gather(x, first, positions),
                          identity(emitter, x.dtype, Combiner::Max));
  Tensor largest = reduce(elements, Combiner::Max, window, /*keepDims=*/true);
  // The least key wins, and a NaN's is negative.
  Tensor keys = where(isInside & (elements == largest), index,
                      identity(emitter, DType::Int64, Combiner::Min));
  keys = where(isNaN(elements), ~index, keys);
  Tensor key = reduce(keys, Combiner::Min, window, /*keepDims=*/false);
  return {convert(reshape(largest, key.shape), input.dtype),
          where(key < 0, ~key, key)};
}

template <size_t count>
static Datum maxPoolWithIndices(Call &op) {
  Pooling pooling(op, count);
  Shape counts = lastSizes(pooling.apply(op.self(), Combiner::Max), count);
  SmallVector<Tensor> positions =
      windowPositions(op.emitter(), pooling.windows, counts);
  for (auto [position, low] : llvm::zip(positions, pooling.low))
    position = position - fromSize(op.emitter(), low);
  return maxAndIndex(op.self(), positions);
}

template <size_t count>
static Datum adaptiveMaxPool(Call &op) {
  Emitter &emitter = op.emitter();
  Dims bins = op["output_size"].integers(count);
  if (op.self().shape.size() < count || *llvm::min_element(bins) < 1)
    refuse("it needs a dimension and a positive size for each of its outputs");
  Shape sizes = lastSizes(op.self(), count), shape;
  for (auto [size, bin] : llvm::zip(sizes, bins))
    shape.push_back(size.ceilDiv(bin) + (size.isMultipleOf(bin) ? 0 : 1));
  llvm::append_range(shape, bins);
  SmallVector<Tensor> positions;
  for (int64_t dim : llvm::seq<int64_t>(count)) {
    Tensor bin = iota(emitter, shape, count + dim);
    Tensor size = fromSize(emitter, sizes[dim]),
           total = fromSize(emitter, bins[dim]);
    Tensor start = apply<arith::DivSIOp>(bin * size, total);
    Tensor last = apply<arith::DivSIOp>((bin + 1) * size - 1, total);
    // A narrower bin repeats its last element.
    positions.push_back(minimum(start + iota(emitter, shape, dim), last));
  }
  return maxAndIndex(op.self(), positions);
}

/// Serves every kind of max pooling over `count` dimensions.
template <size_t count>
static Datum maxPoolBackward(Call &op) {
  auto asRows = [](const Tensor &x) {
    if (x.shape.size() < count)
      refuse("its input has too few dimensions");
    return reshape(x, {SymInt::product(ArrayRef(x.shape).drop_back(count)),
                       SymInt::product(lastSizes(x, count))});
  };
  Tensor x = op.self(), grad = asRows(widen(op["grad_output"].tensor()));
  Tensor zeros =
      broadcast(constant(op.emitter(), grad.dtype, 0.0), asRows(x).shape);
  Tensor sums =
      scatter(zeros, 0, indexElements(zeros, 1, asRows(op["indices"].tensor())),
              grad, Combiner::Sum);
  return convert(reshape(sums, x.shape), x.dtype);
}

/// What the sum of each window is divided by.
static Tensor divisors(Call &op, Pooling pooling) {
  DType dtype = getComputeType(op.self().dtype);
  if (!isFloating(dtype))
    refuse("it needs a floating-point input", "convert the input first");
  if (op.has("divisor_override"))
    return constant(op.emitter(), dtype, op["divisor_override"].real());

  // Count the elements of each window, by pooling ones in the same way.
  if (op["count_include_pad"].flag()) {
    for (auto [size, low, high] :
         llvm::zip(pooling.sizes, pooling.low, pooling.high)) {
      size += low * 2;
      high = high - std::exchange(low, 0);
    }
  }
  if (llvm::count(pooling.high, 0) == std::ssize(pooling.high))
    return constant(
        op.emitter(), dtype,
        static_cast<double>(llvm::product_of(pooling.windows.sizes)));
  return pooling.apply(
      broadcast(constant(op.emitter(), dtype, 1.0), pooling.sizes),
      Combiner::Sum);
}

template <size_t count>
static Datum averagePool(Call &op) {
  Pooling pooling(op, count);
  Tensor sums = pooling.apply(widen(op.self()), Combiner::Sum);
  return convert(sums / divisors(op, pooling), op.self().dtype);
}

template <size_t count>
static Datum averagePoolBackward(Call &op) {
  Pooling pooling(op, count);
  Tensor shares = widen(op["grad_output"].tensor()) / divisors(op, pooling);
  Shape shape = shares.shape;
  shape.insert(shape.end() - count, pooling.windows.sizes.begin(),
               pooling.windows.sizes.end());
  Dims spread = shares.allDims();
  for (int64_t &dim : MutableArrayRef(spread).take_back(count))
    dim += count;
  return convert(overlapWindows(broadcast(shares, shape, spread),
                                pooling.windows, pooling.low, pooling.sizes),
                 op.self().dtype);
}

/// Whether each of `count` bins holds each of `size` elements.
static Tensor binMembers(Emitter &emitter, const SymInt &count,
                         const SymInt &size) {
  // Element j is in bin i if [j, j + 1) / size overlaps [i, i + 1) / count.
  Tensor bins = fromSize(emitter, count), elements = fromSize(emitter, size);
  Tensor i = iota(emitter, {count, size}, 0),
         j = iota(emitter, {count, size}, 1);
  return (j * bins < (i + 1) * elements) & (i * elements < (j + 1) * bins);
}

static Tensor binWidths(const Tensor &members, DType dtype) {
  return reduce(convert(members, dtype), Combiner::Sum, {1},
                /*keepDims=*/false);
}

/// Replaces dimension `dim` by a sum for each row of the matrix `selects`.
static Tensor sumSelected(const Tensor &x, int64_t dim, const Tensor &selects) {
  Shape shape = x.shape;
  shape.insert(shape.begin() + dim, selects.shape[0]);
  Dims spread = x.allDims();
  for (int64_t &position : llvm::drop_begin(spread, dim))
    ++position;
  Tensor terms = where(broadcast(selects, shape, {dim, dim + 1}),
                       broadcast(x, shape, spread), 0);
  return reduce(terms, Combiner::Sum, {dim + 1}, /*keepDims=*/false);
}

/// Averages dimension `dim` down to `count` bins, which may overlap.
static Tensor averageIntoBins(const Tensor &x, int64_t dim,
                              const SymInt &count) {
  Emitter &emitter = *x.emitter;
  SymInt size = x.shape[dim];
  Shape shape = x.shape;
  shape.insert(shape.begin() + dim, count);
  if (size.isMultipleOf(count)) {
    SymInt width = shape[dim + 1] = size.floorDiv(count);
    return width == 1 ? x
                      : reduce(reshape(x, shape), Combiner::Sum, {dim + 1},
                               /*keepDims=*/false) /
                            convert(fromSize(emitter, width), x.dtype);
  }

  Tensor members = binMembers(emitter, count, size);
  Tensor sums = sumSelected(x, dim, members);
  return sums / broadcast(binWidths(members, x.dtype), sums.shape, {dim});
}

template <int64_t count>
static Datum adaptiveAveragePoolBackward(Call &op) {
  Tensor x = op.self(), grad = widen(op["grad_output"].tensor());
  for (int64_t fromEnd : llvm::seq<int64_t>(-count, 0)) {
    int64_t dim = grad.wrap(fromEnd);
    Tensor members = binMembers(op.emitter(), grad.size(dim), x.size(dim));
    grad = grad / broadcast(binWidths(members, grad.dtype), grad.shape, {dim});
    grad = sumSelected(grad, dim, permute(members, {1, 0}));
  }
  return convert(grad, x.dtype);
}

static Datum adaptiveAveragePool(Call &op) {
  Tensor x = widen(op.self());
  Shape counts = op["output_size"].sizes();
  int64_t dim = 0;
  for (const SymInt &count : llvm::reverse(counts))
    x = averageIntoBins(x, x.wrap(--dim), count);
  return convert(x, op.self().dtype);
}

static Values adaptiveAveragePool2d(Rewrite &op) {
  if (op["output_size"].sizes() == Shape{1, 1})
    return {op.call("mean.dim", {op.value("self"), Arguments{-2, -1}, true})};
  return {op.call("_adaptive_avg_pool2d",
                  {op.value("self"), op.value("output_size")})};
}

void addPoolingRules(Registry &rules) {
  rules.lower("max_pool1d", maxPool<1>);
  rules.lower("max_pool2d", maxPool<2>);
  rules.lower("max_pool3d", maxPool<3>);
  rules.lower("max_pool2d_with_indices", maxPoolWithIndices<2>);
  rules.lower("max_pool3d_with_indices", maxPoolWithIndices<3>);
  rules.lower("adaptive_max_pool2d", adaptiveMaxPool<2>);
  rules.lower("adaptive_max_pool3d", adaptiveMaxPool<3>);
  rules.lower("max_pool2d_with_indices_backward adaptive_max_pool2d_backward",
              maxPoolBackward<2>);
  rules.lower("max_pool3d_with_indices_backward adaptive_max_pool3d_backward",
              maxPoolBackward<3>);
  rules.lower("avg_pool1d", averagePool<1>);
  rules.lower("avg_pool2d", averagePool<2>);
  rules.lower("avg_pool3d", averagePool<3>);
  rules.lower("avg_pool2d_backward", averagePoolBackward<2>);
  rules.lower("avg_pool3d_backward", averagePoolBackward<3>);
  rules.lower("_adaptive_avg_pool2d_backward", adaptiveAveragePoolBackward<2>);
  rules.lower("_adaptive_avg_pool3d_backward", adaptiveAveragePoolBackward<3>);
  rules.lower("_adaptive_avg_pool2d _adaptive_avg_pool3d", adaptiveAveragePool);
  rules.decompose("adaptive_avg_pool2d", adaptiveAveragePool2d);
}

} // namespace mlir::linstock::torch
