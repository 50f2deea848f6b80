// Convolution under its other names, and its gradients as plain operators.

#include "Conversion/TorchToCore/Composites/Composites.h"

namespace mlir::linstock::torch {

static Value transposed(Rewrite &op) {
  Node x = get(op, "input");
  bool isBatched = x.rank() == op["weight"].tensor().rank();
  Node y = (isBatched ? x : x("unsqueeze", 0))(
      "convolution", op.value("weight"), op.value("bias"), op.value("stride"),
      op.value("padding"), op.value("dilation"), true,
      op.value("output_padding"), op.value("groups"));
  return isBatched ? y : y("squeeze.dim", 0);
}

/// With "same", an odd element of padding goes at the end.
static Value withNamedPadding(Rewrite &op) {
  Node x = get(op, "input"), weight = get(op, "weight");
  if (weight.rank() < 3)
    refuse("its weight must have 3 or more dimensions");
  Dims dilations = op["dilation"].integers(weight.rank() - 2);
  Arguments amounts;
  for (auto [back, dilation] : llvm::enumerate(llvm::reverse(dilations))) {
    Node total = (weight.size(-1 - static_cast<int64_t>(back)) - 1) * dilation;
    amounts.insert(amounts.end(), {total / 2, total - total / 2});
  }
  if (op["padding"].string() == "same")
    x = x("constant_pad_nd", amounts);
  return x("conv2d", weight, op.value("bias"), op.value("stride"), Arguments{0},
           op.value("dilation"), op.value("groups"));
}

namespace {

/// *Fine* is the tensor that the windows slide over, and *coarse* has an
/// element for each window.
struct Gradients {
  explicit Gradients(Rewrite &op)
      : op(op), weight(get(op, "weight")), rank(weight.rank() - 2),
        groups(op["groups"].integer()) {
    if (rank < 1 || groups < 1)
      refuse("its weight needs 3 or more dimensions, and its groups must be "
             "positive");
    strides = op["stride"].integers(rank);
    padding = op["padding"].integers(rank);
    dilations = op["dilation"].integers(rank);
  }

  Node convolve(Node x, const Dims &amounts, bool isTransposed) const {
    return x("convolution", weight, std::nullopt, toArguments(strides),
             toArguments(amounts), toArguments(dilations), isTransposed,
             Arguments(rank, 0), groups);
  }

  /// Output padding can make room for more windows than `coarse` has.
  Node cropLike(Node x, Node coarse) const {
    for (int64_t dim : llvm::seq<int64_t>(2, 2 + rank))
      x = x("slice.Tensor", dim, 0, coarse.size(dim));
    return x;
  }

  Node toFine(Node coarse, Node fine) const {
    Node whole = convolve(coarse, Dims(rank, 0), true);
    Arguments amounts;
    for (int64_t dim : llvm::reverse(llvm::seq(rank)))
      amounts.insert(amounts.end(),
                     {-padding[dim],
                      fine.size(dim + 2) + padding[dim] - whole.size(dim + 2)});
    return whole("constant_pad_nd", amounts);
  }

  Node toFilter(Node fine, Node coarse) const {
    Arguments amounts;
    for (int64_t amount : llvm::reverse(padding))
      amounts.insert(amounts.end(), {amount, amount});
    Node windows = fine("constant_pad_nd", amounts);
    Node places(op, 1), taps(op, 1);
    for (int64_t dim : llvm::seq(rank)) {
      Node span = (weight.size(dim + 2) - 1) * dilations[dim] + 1;
      windows = windows("unfold", dim + 2, span, strides[dim])(
          "slice.Tensor", -1, std::nullopt, std::nullopt, dilations[dim]);
      places = places * coarse.size(dim + 2);
      taps = taps * weight.size(dim + 2);
    }
    Node batch = fine.size(0), inputs = weight.size(1),
         outputs = weight.size(0) / groups;
    Node left = coarse("view", Arguments{batch, groups, outputs, places})(
        "permute", Arguments{1, 2, 0, 3})(
        "reshape", Arguments{groups, outputs, batch * places});
    Node right = cropLike(windows, coarse)(
        "reshape", Arguments{batch, groups, inputs, places, taps})(
        "permute", Arguments{1, 0, 3, 2, 4})(
        "reshape", Arguments{groups, batch * places, inputs * taps});
    return left("bmm", right)("view", weight.sizes());
  }

  Rewrite &op;
  Node weight;
  int64_t rank, groups;
  Dims strides, padding, dilations;
};

} // namespace

/// A gradient that is not wanted is empty.
static Values backward(Rewrite &op) {
  Gradients conv(op);
  Node x = get(op, "input"), grad = get(op, "grad_output");
  std::vector<Operand> wanted = op["output_mask"].list();
  if (wanted.size() != 3)
    refuse("'output_mask' must have 3 elements");
  bool isTransposed = op["transposed"].flag();
  Values grads(3, grad("new_zeros", Arguments{0}));
  if (wanted[0].flag())
    grads[0] = isTransposed
                   ? conv.cropLike(conv.convolve(grad, conv.padding, false), x)
                   : conv.toFine(grad, x);
  if (wanted[1].flag())
    grads[1] = isTransposed ? conv.toFilter(grad, x) : conv.toFilter(x, grad);
  if (wanted[2].flag())
    grads[2] =
        grad("sum.dim_IntList", toArguments(grad.inspect().dimsExcept(1)));
  return grads;
}

void addConvolutionComposites(Registry &rules) {
  addFormula(rules,
             "conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
             transposed);
  addFormula(rules,
             "conv1d.padding conv2d.padding conv3d.padding _convolution_mode",
             withNamedPadding);
  addSpellings(rules,
               "_convolution _convolution.deprecated convolution_overrideable",
               "convolution");
  rules.decompose("convolution_backward convolution_backward_overrideable",
                  backward);
}

} // namespace mlir::linstock::torch
