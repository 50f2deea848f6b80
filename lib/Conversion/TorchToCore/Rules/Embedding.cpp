// Looking up rows of a table.

#include "Conversion/TorchToCore/Indices.h"
#include "Conversion/TorchToCore/Registry.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::linstock::torch {

static Datum embedding(Call &op) {
  Tensor table = op["weight"].tensor();
  return gather(
      table, 0,
      checkIndex(op["indices"].tensor(), table.size(0), core::indexError));
}

/// The table, with each indexed row scaled down to a norm of "max_norm".
static Datum renormalize(Call &op) {
  Tensor table = op.self(), indices = op["indices"].tensor();
  if (table.rank() != 2 || !isFloating(table.dtype))
    refuse("it needs a floating-point matrix");
  indices = checkIndex(flattened(indices), table.shape[0], core::indexError,
                       /*wraps=*/true);
  Tensor rows = widen(gather(table, 0, indices));
  Tensor sizes = apply<math::AbsFOp>(rows);
  double p = op["norm_type"].real(), limit = op["max_norm"].real();
  auto combine = [](const Tensor &x, Combiner combiner) {
    return reduce(x, combiner, {1}, /*keepDims=*/true);
  };
  Tensor norms =
      std::isinf(p) ? combine(sizes, p > 0 ? Combiner::Max : Combiner::Min)
      : p == 0
          ? combine(convert(sizes != 0, rows.dtype), Combiner::Sum)
          : apply<math::PowFOp>(
                combine(apply<math::PowFOp>(sizes, p), Combiner::Sum), 1 / p);
  rows = where(norms > limit, rows * (limit / (norms + 1e-7)), rows);
  return scatter(table, 0, indices, convert(rows, table.dtype));
}

/// The bag that each of `count` positions is in.
static Tensor findBags(const Tensor &offsets, const SymInt &count) {
  Emitter &emitter = *offsets.emitter;
  Tensor starts = checkIndex(offsets, count + 1, core::runtimeError);
  Tensor isFirst = iota(emitter, starts.numel()) == 0;
  check((starts == scan(starts, Combiner::Max, 0)) & (~isFirst | (starts == 0)),
        core::runtimeError, "offsets must start at 0, and must not decrease");
  Tensor marks = scatter(zeros(emitter, {count + 1}), 0, starts,
                         fromSize(emitter, 1), Combiner::Sum);
  return maximum(slice(scan(marks, Combiner::Sum, 0), 0, 0, count) - 1, 0);
}

/// Gives only the first result. The others are private to PyTorch's backward
/// pass.
static Datum embeddingBag(Call &op) {
  enum Mode : int64_t { Sum, Mean, Max };
  Emitter &emitter = op.emitter();
  Tensor table = op["weight"].tensor(), offsets = op["offsets"].tensor();
  Tensor indices =
      checkIndex(op["indices"].tensor(), table.size(0), core::runtimeError);
  if (table.rank() != 2 || indices.rank() != 1 || offsets.rank() != 1)
    refuse("it needs a matrix, and vectors of indices and offsets");
  SymInt count = offsets.numel() - (op["include_last_offset"].flag() ? 1 : 0);
  // One more bag takes what belongs in none.
  Tensor bags =
      where(indices == (op.has("padding_idx") ? op["padding_idx"].real() : -1),
            fromSize(emitter, count), findBags(offsets, indices.numel()));
  auto collect = [&](const Tensor &values, Combiner combiner) {
    Shape shape = values.shape;
    shape[0] = count + 1;
    return scatter(broadcast(identity(emitter, values.dtype, combiner), shape),
                   0, bags, values, combiner);
  };
  auto asColumn = [](const Tensor &x) { return reshape(x, {x.numel(), 1}); };

  Tensor rows = widen(gather(table, 0, indices));
  if (op.has("per_sample_weights"))
    rows = rows * asColumn(widen(op["per_sample_weights"].tensor()));
  int64_t mode = op["mode"].integer();
  if (mode == Max) {
    // Eager passes over a NaN, unless it is the first of its bag.
    Tensor positions = iota(emitter, indices.numel());
    Tensor isLater =
        positions != gather(collect(positions, Combiner::Min), 0, bags);
    rows = where(isNaN(rows) & asColumn(isLater), -INFINITY, rows);
  }
  Tensor result = collect(rows, mode == Max ? Combiner::Max : Combiner::Sum);
  if (mode != Sum) {
    Tensor sizes =
        collect(ones(emitter, {indices.numel(), 1}, rows.dtype), Combiner::Sum);
    result = where(sizes == 0, 0, mode == Mean ? result / sizes : result);
  }
  return List{convert(slice(result, 0, 0, count), table.dtype), Opaque(),
              Opaque(), Opaque()};
}

void addEmbeddingRules(Registry &rules) {
  rules.lower("embedding", embedding);
  rules.lower("embedding_renorm", renormalize);
  rules.lower("_embedding_bag _embedding_bag_forward_only", embeddingBag);
}

} // namespace mlir::linstock::torch
