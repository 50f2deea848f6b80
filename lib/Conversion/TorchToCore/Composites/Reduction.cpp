// Statistics, norms and losses.

#include "Conversion/TorchToCore/Composites/Composites.h"

namespace mlir::linstock::torch {

static Values varianceAndMean(Rewrite &op, Value x) {
  Argument correction = 1;
  if (op.has("unbiased"))
    correction = static_cast<int64_t>(op["unbiased"].flag());
  else if (op.has("correction"))
    correction = op.value("correction");
  return op.callAll("var_mean.correction", {x, toArguments(op.reducedDims()),
                                            correction, op.keepsDims()});
}

static Value deviation(Rewrite &op) {
  return Node(op, varianceAndMean(op, op.widened("self"))[0])("sqrt").to(
      op.self().dtype);
}

static Value norm(Rewrite &op, StringRef orderName) {
  double order = op.has(orderName) ? op[orderName].real() : 2;
  DType dtype = op.dtypeOr(op.self().dtype);
  Node x = get(op, "self").to(dtype).widened()("abs");
  auto over = [&](Node terms, StringRef reduction = "sum.dim_IntList") {
    return terms(reduction, toArguments(op.reducedDims()), op.keepsDims());
  };
  if (std::isinf(order))
    return over(x, order > 0 ? "amax" : "amin").to(dtype);
  if (order == 0)
    return over(x("ne.Scalar", 0)).to(dtype);
  return over(x("pow.Tensor_Scalar", order))("pow.Tensor_Scalar", 1 / order)
      .to(dtype);
}

static Value logSumExp(Rewrite &op) {
  DType dtype = isFloating(op.self().dtype) ? op.self().dtype : DType::Float32;
  Node x = get(op, "self").to(dtype).widened();
  Arguments dims = toArguments(op.reducedDims());
  Node peak = x("amax", dims, true);
  peak = peak("masked_fill.Scalar", peak("isinf"), 0);
  Node total = (x - peak)("exp")("sum.dim_IntList", dims, op.keepsDims());
  return (total("log") + peak("view", total.sizes())).to(dtype);
}

enum Reduction : int64_t { None, Mean, Sum };

static Value elementLoss(Rewrite &op, StringRef penalty) {
  DType dtype = resultType({op.self(), op["target"].tensor()});
  Node loss = (get(op, "self").to(dtype).widened() -
               get(op, "target").to(dtype).widened())(penalty);
  int64_t reduction = op["reduction"].integer();
  return (reduction == None ? loss : loss(reduction == Mean ? "mean" : "sum"))
      .to(dtype);
}

/// Gives the loss and the total weight.
static Values negativeLogLikelihood(Rewrite &op, Node x) {
  Node target = get(op, "target");
  int64_t classes = x.rank() > 1 ? 1 : 0, reduction = op["reduction"].integer();
  Node isIgnored = target("eq.Scalar", op.value("ignore_index"));
  Node index = target("masked_fill.Scalar", isIgnored, 0).to(DType::Int64);
  Node weight =
      op.has("weight")
          ? get(op, "weight").widened()("index.Tensor", Arguments{index})
          : index("ones_like", x.dtype());
  Node picked =
      x("gather", classes, index("unsqueeze", classes))("squeeze.dim", classes);
  Node loss = (picked("neg") * weight)("masked_fill.Scalar", isIgnored, 0);
  Node total = weight("masked_fill.Scalar", isIgnored, 0)("sum");
  if (reduction != None)
    loss = reduction == Mean ? loss("sum") / total : loss("sum");
  else if (x.rank() > 1)
    total = total("zeros_like");
  return {loss.to(op.self().dtype), total.to(op.self().dtype)};
}

static Value crossEntropy(Rewrite &op) {
  if (isFloating(op["target"].tensor().dtype) ||
      op["label_smoothing"].real() != 0)
    refuse("its targets must be class indices, without smoothing",
           "use linstock.fx.export_and_import");
  Node x = get(op, "self").widened();
  return negativeLogLikelihood(op,
                               x("log_softmax.int", x.rank() > 1 ? 1 : 0))[0];
}

void addReductionComposites(Registry &rules) {
  rules.decompose("var_mean var_mean.dim", [](Rewrite &op) {
    return varianceAndMean(op, op.value("self"));
  });
  addFormula(rules, "var var.dim", [](Rewrite &op) {
    return varianceAndMean(op, op.value("self"))[0];
  });
  addFormula(rules, "std std.dim std.correction", deviation);
  addFormula(rules, "prims.var", [](Rewrite &op) {
    Node x = get(op, "inp");
    return x
        .widened()("var.correction", op.value("dims"), op.value("correction"))
        .to(op["output_dtype"].dtypeOr(x.dtype()));
  });
  addFormula(rules, "prims.sum", [](Rewrite &op) {
    Node x = get(op, "inp");
    return x("sum.dim_IntList", op.value("dims"), false,
             op["output_dtype"].dtypeOr(x.dtype()));
  });
  addFormula(rules,
             "norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype "
             "frobenius_norm.dim",
             [](Rewrite &op) { return norm(op, "p"); });
  addFormula(rules, "linalg_vector_norm",
             [](Rewrite &op) { return norm(op, "ord"); });
  addFormula(rules, "logsumexp", logSumExp);
  addFormula(rules, "mse_loss",
             [](Rewrite &op) { return elementLoss(op, "square"); });
  addFormula(rules, "l1_loss",
             [](Rewrite &op) { return elementLoss(op, "abs"); });
  rules.decompose("nll_loss_forward nll_loss2d_forward", [](Rewrite &op) {
    return negativeLogLikelihood(op, get(op, "self").widened());
  });
  addFormula(rules, "cross_entropy_loss", crossEntropy);
  addFormula(rules, "nll_loss nll_loss_nd", [](Rewrite &op) {
    return negativeLogLikelihood(op, get(op, "self").widened())[0];
  });
}

} // namespace mlir::linstock::torch
