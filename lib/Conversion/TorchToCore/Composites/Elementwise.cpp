// Activations, their gradients, and arithmetic.

#include "Conversion/TorchToCore/Composites/Composites.h"

namespace mlir::linstock::torch {

static Node hardSigmoid(Rewrite &, Node x) {
  return (x + 3)("clamp", 0, 6) / 6;
}

static Node softplus(Rewrite &op, Node x) {
  Node scaled = x * op.value("beta");
  return scaled("gt.Scalar", op.value("threshold"))(
      "where.self", x, scaled("exp")("log1p") / op.value("beta"));
}

static Node elu(Node x, double alpha, double scale, double inputScale) {
  return x("gt.Scalar", 0)("where.self", x * scale,
                           (x * inputScale)("expm1") * (alpha * scale));
}

static Node prelu(Rewrite &op, Node x) {
  Arguments perChannel(std::max<int64_t>(x.rank() - 1, 0), 1);
  if (!perChannel.empty())
    perChannel[0] = -1;
  return x("gt.Scalar", 0)("where.self", x,
                           x * get(op, "weight")("view", perChannel));
}

static Node glu(Rewrite &op, Node x) {
  Node half = x.size(op.dim()) / 2;
  return x("slice.Tensor", op.dim(), 0, half) *
         x("slice.Tensor", op.dim(), half)("sigmoid");
}

static Node lerp(Rewrite &op, Node x) {
  Node end = get(op, "end").widened(), weight = get(op, "weight");
  if (op["weight"].tensor().isNumber)
    weight = weight("scalar_tensor", x.dtype());
  // From the nearer end, so that both ends are exact.
  Node gap = end - x;
  return weight("abs")("lt.Scalar", 0.5)("where.self", x + gap * weight,
                                         end + gap * (weight.widened() - 1));
}

static void addActivations(Registry &rules) {
  auto add = [&](StringRef names, Node (*formula)(Rewrite &, Node)) {
    addFormula(rules, names, [=](Rewrite &op) {
      return formula(op, get(op, "self").widened()).to(op.self().dtype);
    });
  };
  add("hardsigmoid", hardSigmoid);
  add("hardswish",
      [](Rewrite &, Node x) { return x * (x + 3)("clamp", 0, 6) / 6; });
  add("mish", [](Rewrite &, Node x) { return x * x("exp")("log1p")("tanh"); });
  add("softplus", softplus);
  add("elu", [](Rewrite &op, Node x) {
    return elu(x, op["alpha"].real(), op["scale"].real(),
               op["input_scale"].real());
  });
  add("celu", [](Rewrite &op, Node x) {
    return elu(x, op["alpha"].real(), 1, 1 / op["alpha"].real());
  });
  add("selu", [](Rewrite &, Node x) {
    return elu(x, 1.6732632423543772, 1.0507009873554805, 1);
  });
  add("prelu", prelu);
  add("glu", glu);
  add("log_sigmoid", [](Rewrite &, Node x) {
    return x("clamp_max", 0) - x("abs")("neg")("exp")("log1p");
  });
  add("threshold", [](Rewrite &op, Node x) {
    return x("masked_fill.Scalar", x("le.Scalar", op.value("threshold")),
             op.value("value"));
  });
  add("_safe_softmax", [](Rewrite &op, Node x) {
    if (op.dtypeOr(op.self().dtype) != op.self().dtype)
      refuse("it changes the dtype", "convert its operand first");
    Node isMasked = x("eq.Scalar", -HUGE_VAL)("all.dim", op.dim(), true);
    return x("softmax.int", op.dim())("masked_fill.Scalar", isMasked, 0);
  });
  add("lerp.Scalar lerp.Tensor", lerp);
}

static void addGradients(Registry &rules) {
  auto add = [&](StringRef name, Node (*formula)(Rewrite &, Node, Node)) {
    addFormula(rules, name, [=](Rewrite &op) {
      Node grad = get(op, "grad_output");
      DType dtype = op.has("input_dtype")
                        ? op["input_dtype"].dtypeOr(grad.dtype())
                        : grad.dtype();
      return formula(op, grad.widened(), get(op, "output").widened()).to(dtype);
    });
  };
  add("tanh_backward", [](Rewrite &, Node grad, Node y) {
    return grad * (y * y)("rsub.Scalar", 1);
  });
  add("sigmoid_backward", [](Rewrite &, Node grad, Node y) {
    return grad * y("rsub.Scalar", 1) * y;
  });
  add("_softmax_backward_data", [](Rewrite &op, Node grad, Node y) {
    return y * (grad - (grad * y)("sum.dim_IntList", Arguments{op.value("dim")},
                                  true));
  });
  add("_log_softmax_backward_data", [](Rewrite &op, Node grad, Node y) {
    return grad -
           y("exp") * grad("sum.dim_IntList", Arguments{op.value("dim")}, true);
  });
  addFormula(rules, "threshold_backward", [](Rewrite &op) {
    return get(op, "self")("le.Scalar", op.value("threshold"))(
        "where.ScalarSelf", 0, op.value("grad_output"));
  });
}

/// `addcmul` and `addcdiv`.
static Value addScaled(Rewrite &op, StringRef combine) {
  DType dtype =
      resultType({op.self(), op["tensor1"].tensor(), op["tensor2"].tensor()});
  auto read = [&](StringRef name) { return get(op, name).to(dtype).widened(); };
  Node scaled = (read("tensor1") * op.value("value")).to(getComputeType(dtype));
  return (read("self") + scaled(combine, read("tensor2"))).to(dtype);
}

/// Counts the boundaries that an element is not below, so a NaN passes all.
static Value bucketize(Rewrite &op) {
  DType dtype = resultType({op.self(), op["boundaries"].tensor()});
  Node isBelow = get(op, "self")
                     .to(dtype)("unsqueeze", -1)(
                         op["right"].flag() ? "lt.Tensor" : "le.Tensor",
                         get(op, "boundaries").to(dtype));
  return isBelow("logical_not")("sum.dim_IntList", Arguments{-1})
      .to(op["out_int32"].flag() ? DType::Int32 : DType::Int64);
}

void addElementwiseComposites(Registry &rules) {
  addActivations(rules);
  addGradients(rules);
  addFormula(rules, "addcmul",
             [](Rewrite &op) { return addScaled(op, "mul.Tensor"); });
  addFormula(rules, "addcdiv",
             [](Rewrite &op) { return addScaled(op, "div.Tensor"); });
  addFormula(rules, "bucketize.Tensor", bucketize);
  addFormula(rules, "square", [](Rewrite &op) {
    return get(op, "self")("pow.Tensor_Scalar", 2);
  });
  addFormula(rules, "floor_divide.Scalar", [](Rewrite &op) {
    return get(op, "self")("div.Scalar_mode", op.value("other"),
                           StringRef("floor"));
  });
  addFormula(rules, "isfinite", [](Rewrite &op) {
    Node x = get(op, "self");
    return x("isnan")("logical_or", x("isinf"))("logical_not");
  });
  addFormula(rules, "outer", [](Rewrite &op) {
    return get(op, "self")("unsqueeze", 1) * op.value("vec2");
  });
  addSpellings(rules, "prims.sqrt", "sqrt");
  addSpellings(rules, "prim.abs absolute", "abs");
  addSpellings(rules, "clip", "clamp");
  addSpellings(rules, "clamp_min.Tensor max.other", "maximum");
  addSpellings(rules, "clamp_max.Tensor min.other", "minimum");
  addSpellings(rules, "true_divide.Tensor divide.Tensor", "div.Tensor");
  addSpellings(rules, "multiply.Tensor", "mul.Tensor");
}

} // namespace mlir::linstock::torch
