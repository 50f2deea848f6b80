// Normalisation layers.

#include "Conversion/TorchToCore/Registry.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::linstock::torch {

/// Gives the result, the mean and the reciprocal of the standard deviation.
static Values layerNorm(Rewrite &op) {
  Arguments dims;
  for (int64_t dim :
       llvm::seq<int64_t>(-std::ssize(op["normalized_shape"].list()), 0))
    dims.emplace_back(dim);
  // Two passes, since the mean of the squares would lose too much precision.
  Value x = op.widened("input"), mean = op.call("mean.dim", {x, dims, true});
  Value centered = op.call("sub.Tensor", {x, mean});
  Value squares = op.call("mul.Tensor", {centered, centered});
  Value variance = op.call("mean.dim", {squares, dims, true});
  Value scale =
      op.call("rsqrt", {op.call("add.Scalar", {variance, op.value("eps")})});
  Value y = op.call("mul.Tensor", {centered, scale});
  if (op.has("weight"))
    y = op.call("mul.Tensor", {y, op.value("weight")});
  if (op.has("bias"))
    y = op.call("add.Tensor", {y, op.value("bias")});
  DType dtype = op["input"].tensor().dtype;
  return {op.convert(y, dtype), op.convert(mean, dtype),
          op.convert(scale, dtype)};
}

/// `x * scale + shift`, where only the last two steps touch the whole tensor.
static Datum batchNormForInference(Call &op) {
  Tensor input = op["input"].tensor(), x = widen(input);
  auto read = [&](StringRef name) {
    return convert(op[name].tensor(), x.dtype);
  };
  Tensor scale =
      1 / apply<math::SqrtOp>(read("running_var") + op["eps"].real());
  if (op.has("weight"))
    scale = scale * read("weight");
  Tensor offset = read("running_mean") * scale;
  Tensor shift = op.has("bias") ? read("bias") - offset : -offset;
  Dims channel{x.wrap(1)};
  Tensor y = x * broadcast(scale, x.shape, channel) +
             broadcast(shift, x.shape, channel);
  Tensor unused = broadcast(constant(op.emitter(), input.dtype, 0.0), {0});
  return List{convert(y, input.dtype), unused, unused};
}

void addNormalizationRules(Registry &rules) {
  rules.decompose("native_layer_norm", layerNorm);
  rules.decompose("layer_norm",
                  [](Rewrite &op) -> Values { return {layerNorm(op)[0]}; });
  rules.lower("_native_batch_norm_legit_no_training", batchNormForInference);
}

} // namespace mlir::linstock::torch
