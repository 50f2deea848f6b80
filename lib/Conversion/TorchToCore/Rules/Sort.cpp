// Stable sorting, built from scans and scatters.

#include "Conversion/TorchToCore/Registry.h"

namespace mlir::linstock::torch {

/// The longest row that is sorted by comparing every pair.
constexpr int64_t longestCountedRow = 512;
constexpr unsigned digitBits = 4;

/// Signed integers in the order of `input`: NaN is greatest, and zeros are
/// equal.
static Tensor sortKeys(const Tensor &input) {
  DType dtype = getBitWidth(input.dtype) > 32 ? DType::Int64 : DType::Int32;
  if (!isFloating(input.dtype))
    return convert(input, dtype);
  Emitter &emitter = *input.emitter;
  Tensor x = widen(input), greatest = identity(emitter, dtype, Combiner::Min);
  Tensor bits{&emitter,
              emitter.create<arith::BitcastOp>(emitter.getType(dtype, x.shape),
                                               x.value),
              dtype, x.shape};
  return where(isNaN(x), greatest, where(bits < 0, -(bits & greatest), bits));
}

/// Moves each element of a matrix to the column that `places` gives.
static Tensor moveTo(const Tensor &x, const Tensor &places) {
  return scatter(x, 0, {iota(*x.emitter, x.shape, 0), places}, x);
}

static Tensor takeFrom(const Tensor &x, const Tensor &places) {
  return gather(x, 0, {iota(*x.emitter, places.shape, 0), places});
}

/// A key's place is the number of keys that come before it.
static Tensor orderByCounting(const Tensor &keys) {
  Emitter &emitter = *keys.emitter;
  Shape pairs{keys.shape[0], keys.shape[1], keys.shape[1]};
  Tensor key = broadcast(keys, pairs, {0, 1}),
         other = broadcast(keys, pairs, {0, 2});
  Tensor isEarlier = iota(emitter, pairs, 2) < iota(emitter, pairs, 1);
  Tensor precedes = (other < key) | ((other == key) & isEarlier);
  Tensor places = reduce(convert(precedes, DType::Int32), Combiner::Sum, {2},
                         /*keepDims=*/false);
  return moveTo(iota(emitter, keys.shape, 1), convert(places, DType::Int64));
}

/// A radix sort, from the lowest digit up.
static Tensor orderByDigits(const Tensor &keys) {
  Emitter &emitter = *keys.emitter;
  constexpr int64_t radix = 1 << digitBits;
  const SymInt &rows = keys.shape[0], &length = keys.shape[1];
  Shape table{rows, radix, length};
  Tensor columns = iota(emitter, keys.shape, 1), order = columns;
  Tensor rest = keys ^ identity(emitter, keys.dtype, Combiner::Max);
  for (unsigned done = 0; done < getBitWidth(keys.dtype); done += digitBits) {
    Tensor digits = convert(rest & (radix - 1), DType::Int64);
    // A running count over (digit, column) reaches each key at its new place.
    Tensor marks = broadcast(digits, table, {0, 2}) == iota(emitter, table, 1);
    Tensor counts =
        scan(reshape(convert(marks, DType::Int64), {rows, length * radix}),
             Combiner::Sum, 1);
    Tensor places =
        takeFrom(counts, digits * fromSize(emitter, length) + columns) - 1;
    order = moveTo(order, places);
    rest = moveTo(apply<arith::ShRUIOp>(rest, digitBits), places);
  }
  return order;
}

/// The first `count` elements along "dim" once sorted, and where they came
/// from.
static List sorted(Call &op, bool descends, const SymInt &count) {
  Tensor x = op.self();
  Emitter &emitter = op.emitter();
  emitter.require(emitter.combine<arith::AndIOp>(
                      emitter.isAtLeast(count, 0),
                      emitter.isAtLeast(x.size(op.dim()), count)),
                  core::runtimeError, "k is out of range");
  if (x.rank() == 0)
    return {x, fromSize(emitter, 0)};
  Dims swapped = x.allDims();
  std::swap(swapped[op.dim()], swapped.back());
  x = permute(x, swapped);
  Shape shape = x.shape;
  SymInt length = std::exchange(shape.back(), count);
  x = reshape(x, {SymInt::product(ArrayRef(shape).drop_back()), length});

  Tensor keys = descends ? ~sortKeys(x) : sortKeys(x);
  Tensor order = SymInt(longestCountedRow).isAtLeast(length)
                     ? orderByCounting(keys)
                     : orderByDigits(keys);
  order = slice(order, 1, 0, count);
  return {permute(reshape(takeFrom(x, order), shape), swapped),
          permute(reshape(order, shape), swapped)};
}

void addSortRules(Registry &rules) {
  rules.lower("sort sort.stable", [](Call &op) {
    return sorted(op, op["descending"].flag(), op.self().size(op.dim()));
  });
  rules.lower("topk", [](Call &op) {
    return sorted(op, op["largest"].flag(), op["k"].size());
  });
}

} // namespace mlir::linstock::torch
