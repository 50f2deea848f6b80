// Losses, and their gradients.

#include "Conversion/TorchToCore/Composites/Composites.h"

namespace mlir::linstock::torch {

enum Reduction : int64_t { None, Mean, Sum };

static Node reduced(Rewrite &op, Node loss) {
  int64_t reduction = op["reduction"].integer();
  return reduction == None ? loss : loss(reduction == Mean ? "mean" : "sum");
}

static Node weighted(Rewrite &op, Node x) {
  return op.has("weight") ? x * op.widened("weight") : x;
}

using Penalty = Node (*)(Rewrite &, Node x, Node target);

static Node applyPenalty(Rewrite &op, Penalty penalty, DType dtype) {
  auto read = [&](StringRef name) { return get(op, name).to(dtype).widened(); };
  return weighted(
      op, penalty(op, read(op.has("self") ? "self" : "input"), read("target")));
}

/// Quadratic up to `bound`, and from there on linear, with a slope of 1.
static Node smoothed(Node error, double bound) {
  Node size = error("abs");
  return size("lt.Scalar", bound)("where.self", size * size * 0.5 / bound,
                                  size - bound / 2);
}

static Node poisson(Rewrite &op, Node x, Node target) {
  Node loss = op["log_input"].flag()
                  ? x("exp") - target * x
                  : x - target * (x + op.value("eps"))("log");
  if (!op["full"].flag())
    return loss;
  Node stirling = target * target("log") - target +
                  (target * (2 * llvm::numbers::pi))("log") * 0.5;
  return loss + stirling("masked_fill.Scalar", target("le.Scalar", 1), 0);
}

static void addElementLosses(Registry &rules) {
  auto add = [&](StringRef name, Penalty penalty) {
    addFormula(rules, name, [=](Rewrite &op) {
      DType dtype = resultType({op.operand(0).tensor(), op["target"].tensor()});
      Node loss = reduced(op, applyPenalty(op, penalty, dtype));
      return isFloating(dtype) ? loss.to(dtype) : loss;
    });
  };
  add("mse_loss", [](Rewrite &, Node x, Node y) { return (x - y)("square"); });
  add("l1_loss", [](Rewrite &, Node x, Node y) { return (x - y)("abs"); });
  add("smooth_l1_loss", [](Rewrite &op, Node x, Node y) {
    return smoothed(x - y, op["beta"].real());
  });
  add("huber_loss", [](Rewrite &op, Node x, Node y) {
    return smoothed(x - y, op["delta"].real()) * op.value("delta");
  });
  add("kl_div", [](Rewrite &op, Node x, Node y) {
    return op["log_target"].flag() ? y("exp") * (y - x)
                                   : y("xlogy.Tensor", y) - y * x;
  });
  add("binary_cross_entropy", [](Rewrite &, Node x, Node y) {
    return (y - 1) * x("neg")("log1p")("clamp_min", -100) -
           y * x("log")("clamp_min", -100);
  });
  add("binary_cross_entropy_with_logits", [](Rewrite &op, Node x, Node y) {
    Node logarithm = x("log_sigmoid");
    if (op.has("pos_weight"))
      logarithm = logarithm * ((get(op, "pos_weight").widened() - 1) * y + 1);
    return y.complement() * x - logarithm;
  });
  add("poisson_nll_loss", poisson);
}

static void addElementLossGradients(Registry &rules) {
  auto add = [&](StringRef name, Penalty slope) {
    addFormula(rules, name, [=](Rewrite &op) {
      DType dtype = op.self().dtype;
      Node grad = applyPenalty(op, slope, dtype) * op.widened("grad_output");
      if (op["reduction"].integer() == Mean)
        grad = grad / get(op, "self")("numel");
      return grad.to(dtype);
    });
  };
  add("mse_loss_backward",
      [](Rewrite &, Node x, Node y) { return (x - y) * 2; });
  add("binary_cross_entropy_backward", [](Rewrite &, Node x, Node y) {
    return (x - y) / (x * x.complement())("clamp_min", 1e-12);
  });
}

namespace {

/// The classes that "target" names, for the scores `x`.
struct Targets {
  Targets(Rewrite &op, Node x)
      : classes(x.rank() > 1 ? 1 : 0),
        isIgnored(get(op, "target")("eq.Scalar", op.value("ignore_index"))),
        index(get(op, "target")("masked_fill.Scalar", isIgnored, 0)
                  .to(DType::Int64)),
        weight(
            op.has("weight")
                ? get(op, "weight").widened()("index.Tensor", Arguments{index})
                : index("ones_like", x.dtype())) {
    Shape shape = x.inspect().shape;
    if (shape.empty())
      refuse("its input needs a dimension of classes");
    shape.erase(shape.begin() + classes);
    conform(index.inspect(), shape);
  }

  int64_t classes;
  Node isIgnored, index, weight;
};

} // namespace

/// Gives the loss and the total weight.
static Values negativeLogLikelihood(Rewrite &op, Node x) {
  auto [classes, isIgnored, index, weight] = Targets(op, x);
  int64_t reduction = op["reduction"].integer();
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

static Value negativeLogLikelihoodGradient(Rewrite &op) {
  Node x = get(op, "self").widened();
  auto [classes, isIgnored, index, weight] = Targets(op, x);
  Node grad = weight("neg") * op.widened("grad_output");
  if (op["reduction"].integer() == Mean)
    grad = grad / op.widened("total_weight");
  grad = grad("masked_fill.Scalar", isIgnored, 0);
  return x("zeros_like")("scatter.src", classes, index("unsqueeze", classes),
                         grad("unsqueeze", classes))
      .to(op.self().dtype);
}

void addLossComposites(Registry &rules) {
  addElementLosses(rules);
  addElementLossGradients(rules);
  rules.decompose("nll_loss_forward nll_loss2d_forward", [](Rewrite &op) {
    return negativeLogLikelihood(op, get(op, "self").widened());
  });
  addFormula(rules, "cross_entropy_loss", crossEntropy);
  addFormula(rules, "nll_loss nll_loss_nd", [](Rewrite &op) {
    return negativeLogLikelihood(op, get(op, "self").widened())[0];
  });
  addFormula(rules, "nll_loss_backward nll_loss2d_backward",
             negativeLogLikelihoodGradient);
}

} // namespace mlir::linstock::torch
