// Convolution and pooling.

#include "Conversion/TorchToCore/Registry.h"

namespace mlir::linstock::torch {

/// Reads "stride" and "dilation" for windows of the given sizes.
static Windows readWindows(Call &op, const Dims &sizes) {
  size_t count = sizes.size();
  Windows windows{
      sizes, op["stride"].list().empty() ? sizes : op["stride"].integers(count),
      op.has("dilation") ? op["dilation"].integers(count) : Dims(count, 1)};
  for (int64_t value :
       llvm::concat<int64_t>(windows.sizes, windows.strides, windows.dilations))
    if (value < 1)
      refuse("a kernel's size, stride and dilation must be positive");
  return windows;
}

static Shape readPadding(Call &op, size_t count) {
  Dims padding = op["padding"].integers(count);
  if (*llvm::min_element(padding) < 0)
    refuse("padding must not be negative");
  return {padding.begin(), padding.end()};
}

static Datum convolution(Call &op) {
  if (op["transposed"].flag())
    refuse("transposed convolution is not supported");
  Tensor input = op["input"].tensor(), filter = widen(op["weight"].tensor());
  if (filter.rank() < 3 || filter.rank() != input.rank())
    refuse("its input and weight must have one rank, of 3 or more");
  Dims sizes;
  for (const SymInt &size : filter.shape) {
    if (!size.constant())
      refuse("its weight has a dynamic size", "make the weight's shape static");
    sizes.push_back(size.constant().value_or(0));
  }
  Windows windows = readWindows(op, Dims(llvm::drop_begin(sizes, 2)));
  Shape padding = readPadding(op, windows.sizes.size());
  Tensor x = widen(input);
  x = pad(x, padding, padding, identity(op.emitter(), x.dtype, Combiner::Sum));
  Tensor y = convolve(x, filter, windows, op["groups"].integer());
  if (op.has("bias"))
    y = y + broadcast(widen(op["bias"].tensor()), y.shape, {1});
  return convert(y, input.dtype);
}

static Values plainConvolution(Rewrite &op) {
  Value x = op.value("input");
  bool isBatched = op["input"].tensor().rank() == op["weight"].tensor().rank();
  Arguments noPadding(std::max<int64_t>(op["weight"].tensor().rank() - 2, 0),
                      0);
  Value y =
      op.call("convolution",
              {isBatched ? x : op.call("unsqueeze", {x, 0}), op.value("weight"),
               op.value("bias"), op.value("stride"), op.value("padding"),
               op.value("dilation"), false, noPadding, op.value("groups")});
  return {isBatched ? y : op.call("squeeze.dim", {y, 0})};
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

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

template <size_t count>
static Datum averagePool(Call &op) {
  Tensor x = widen(op.self());
  if (!isFloating(x.dtype))
    refuse("it needs a floating-point input", "convert the input first");
  Pooling pooling(op, count);
  Tensor sums = pooling.apply(x, Combiner::Sum);
  if (op.has("divisor_override"))
    return convert(sums / op["divisor_override"].real(), op.self().dtype);

  // Count the elements of each window, by pooling ones in the same way.
  if (op["count_include_pad"].flag()) {
    for (auto [size, low, high] :
         llvm::zip(pooling.sizes, pooling.low, pooling.high)) {
      size += low * 2;
      high = high - std::exchange(low, 0);
    }
  }
  bool areAllWhole = llvm::count(pooling.high, 0) == count;
  Tensor one = constant(op.emitter(), x.dtype, 1.0);
  Tensor counts =
      areAllWhole ? constant(op.emitter(), x.dtype,
                             static_cast<double>(
                                 llvm::product_of(pooling.windows.sizes)))
                  : pooling.apply(broadcast(one, pooling.sizes), Combiner::Sum);
  return convert(sums / counts, op.self().dtype);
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

  // Element j is in bin i if [j, j + 1) / size overlaps [i, i + 1) / count.
  Tensor bins = fromSize(emitter, count), elements = fromSize(emitter, size);
  Tensor i = iota(emitter, {count, size}, 0),
         j = iota(emitter, {count, size}, 1);
  Tensor isInBin =
      (j * bins < (i + 1) * elements) & (i * elements < (j + 1) * bins);
  Dims spread = x.allDims();
  for (int64_t &position : llvm::drop_begin(spread, dim))
    ++position;
  Tensor members = where(broadcast(isInBin, shape, {dim, dim + 1}),
                         broadcast(x, shape, spread), 0);
  Tensor sums = reduce(members, Combiner::Sum, {dim + 1}, /*keepDims=*/false);
  Tensor widths =
      reduce(convert(isInBin, x.dtype), Combiner::Sum, {1}, /*keepDims=*/false);
  return sums / broadcast(widths, sums.shape, {dim});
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

void addWindowRules(Registry &rules) {
  rules.lower("convolution", convolution);
  rules.decompose("conv1d conv2d conv3d", plainConvolution);
  rules.lower("max_pool1d", maxPool<1>);
  rules.lower("max_pool2d", maxPool<2>);
  rules.lower("max_pool3d", maxPool<3>);
  rules.lower("avg_pool1d", averagePool<1>);
  rules.lower("avg_pool2d", averagePool<2>);
  rules.lower("avg_pool3d", averagePool<3>);
  rules.lower("_adaptive_avg_pool2d _adaptive_avg_pool3d", adaptiveAveragePool);
  rules.decompose("adaptive_avg_pool2d", adaptiveAveragePool2d);
}

} // namespace mlir::linstock::torch
