// Recurrent layers, and the fused attention that `torch.nn` calls for
// inference.

#include "Conversion/TorchToCore/Composites/Composites.h"

namespace mlir::linstock::torch {

/// The hidden state, and an LSTM's cell.
using State = SmallVector<Node, 2>;
/// One step, from the products of the input and of the hidden state.
using Cell = State (*)(Node fromInput, Node fromHidden, const State &state);

static Node gate(Node gates, int64_t index, Node hidden) {
  Node width = hidden.size(-1);
  return gates("slice.Tensor", -1, width * index, width * (index + 1));
}

static State lstm(Node fromInput, Node fromHidden, const State &state) {
  Node sum = fromInput + fromHidden;
  auto part = [&](int64_t index) { return gate(sum, index, state[0]); };
  Node cell =
      part(1)("sigmoid") * state[1] + part(0)("sigmoid") * part(2)("tanh");
  return {part(3)("sigmoid") * cell("tanh"), cell};
}

static State gru(Node fromInput, Node fromHidden, const State &state) {
  Node hidden = state[0], sum = fromInput + fromHidden;
  Node reset = gate(sum, 0, hidden)("sigmoid");
  Node fresh = (gate(fromInput, 2, hidden) +
                reset * gate(fromHidden, 2, hidden))("tanh");
  return {(hidden - fresh) * gate(sum, 1, hidden)("sigmoid") + fresh};
}

static Arguments getStates(Rewrite &op, Cell cell) {
  Arguments states =
      cell == lstm ? op.elements("hx") : Arguments{op.value("hx")};
  if (cell == lstm && states.size() != 2)
    refuse("it needs two states");
  return states;
}

static Values stepOnce(Rewrite &op, Cell cell) {
  State state;
  for (const Argument &part : getStates(op, cell))
    state.emplace_back(op, part);
  state = cell(get(op, "input")("linear", op.value("w_ih"), op.value("b_ih")),
               state[0]("linear", op.value("w_hh"), op.value("b_hh")), state);
  return Values(state.begin(), state.end());
}

/// Writes out every step. Gives the output, and the last states.
static Values recur(Rewrite &op, Cell cell) {
  bool isBatchFirst = op["batch_first"].flag(),
       hasBiases = op["has_biases"].flag();
  Node x =
      isBatchFirst ? get(op, "input")("transpose.int", 0, 1) : get(op, "input");
  std::optional<int64_t> length = x.inspect().size(0).constant();
  if (length.value_or(0) == 0)
    refuse("its sequence length is dynamic or 0", "make that size static");
  if (op["train"].flag() && op["dropout"].real() != 0)
    refuse("it is in training mode", "call .eval() on the model first");
  int64_t directions = op["bidirectional"].flag() ? 2 : 1;
  int64_t layers = op["num_layers"].integer(), each = hasBiases ? 4 : 2;
  Arguments weights = op.elements("params"), first = getStates(op, cell);
  if (layers < 1 || layers > std::ssize(weights) ||
      std::ssize(weights) != layers * directions * each)
    refuse("it has a projection, or the wrong number of weights");

  std::vector<Arguments> last(first.size());
  for (int64_t layer : llvm::seq(layers)) {
    Arguments outputs;
    for (int64_t direction : llvm::seq(directions)) {
      int64_t index = layer * directions + direction;
      auto product = [&](Node operand, int64_t which) {
        return operand("linear", weights[index * each + which],
                       hasBiases ? weights[index * each + which + 2]
                                 : std::nullopt);
      };
      State state;
      for (const Argument &all : first)
        state.push_back(Node(op, all)("select.int", 0, index));
      Node inputs = product(x, 0);
      Arguments steps(*length, 0);
      for (int64_t step : llvm::seq(*length)) {
        int64_t time = direction ? *length - 1 - step : step;
        state =
            cell(inputs("select.int", 0, time), product(state[0], 1), state);
        steps[time] = state[0];
      }
      outputs.emplace_back(Node(op, steps)("stack"));
      for (auto [all, part] : llvm::zip(last, state))
        all.emplace_back(part);
    }
    x = Node(op, outputs)("cat", -1);
  }
  Values results{isBatchFirst ? x("transpose.int", 0, 1) : x};
  for (const Arguments &all : last)
    results.push_back(Node(op, all)("stack"));
  return results;
}

/// Gives the output, and each head's weights.
static std::pair<Node, Node> attend(Rewrite &op, Node query, Node key,
                                    Node value, int64_t heads) {
  int64_t width = op["embed_dim"].integer();
  auto project = [&](Node x, int64_t index) {
    auto part = [&](StringRef name) {
      return get(op, name)("narrow", 0, index * width, width);
    };
    return x("linear", part("qkv_weight"), part("qkv_bias"))(
        "unflatten.int", -1, Arguments{heads, -1})("transpose.int", 1, 2);
  };
  Node scaled =
      project(query, 0) / std::sqrt(static_cast<double>(width) / heads);
  Node scores = scaled("matmul", project(key, 1)("mT"));
  if (op.has("mask")) {
    Node mask = get(op, "mask").to(DType::Bool);
    bool isOfKeys = op.has("mask_type") && op["mask_type"].integer() == 1;
    if (isOfKeys)
      mask = mask("unsqueeze", 1)("unsqueeze", 1);
    scores = scores("masked_fill.Scalar", mask, -HUGE_VAL);
  }
  Node weights = scores("softmax.int", -1);
  Node mixed = weights("matmul", project(value, 2))("transpose.int", 1,
                                                    2)("flatten.using_ints", 2);
  return {mixed("linear", op.value("proj_weight"), op.value("proj_bias")),
          weights};
}

static Values multiHeadAttention(Rewrite &op) {
  auto [output, weights] = attend(op, get(op, "query"), get(op, "key"),
                                  get(op, "value"), op["num_head"].integer());
  return {output, op["average_attn_weights"].flag()
                      ? weights("mean.dim", Arguments{1})
                      : weights};
}

static Value encoderLayer(Rewrite &op) {
  auto affine = [&](const std::string &kind, char number) {
    return std::pair(op.value(kind + "_weight_" + number),
                     op.value(kind + "_bias_" + number));
  };
  auto residual = [&](Node x, char number, function_ref<Node(Node)> body) {
    auto normalize = [&](Node y) {
      auto [weight, bias] = affine("norm", number);
      return y("layer_norm", Arguments{op.value("embed_dim")}, weight, bias,
               op.value("eps"));
    };
    return op["norm_first"].flag() ? x + body(normalize(x))
                                   : normalize(x + body(x));
  };
  Node attended = residual(get(op, "src"), '1', [&](Node x) {
    return attend(op, x, x, x, op["num_heads"].integer()).first;
  });
  return residual(attended, '2', [&](Node x) {
    auto [up, upBias] = affine("ffn", '1');
    auto [down, downBias] = affine("ffn", '2');
    return x("linear", up, upBias)(op["use_gelu"].flag() ? "gelu" : "relu")(
        "linear", down, downBias);
  });
}

void addSequenceComposites(Registry &rules) {
  rules.decompose("lstm.input", [](Rewrite &op) { return recur(op, lstm); });
  rules.decompose("gru.input", [](Rewrite &op) { return recur(op, gru); });
  rules.decompose("lstm_cell", [](Rewrite &op) { return stepOnce(op, lstm); });
  rules.decompose("gru_cell", [](Rewrite &op) { return stepOnce(op, gru); });
  rules.decompose("_native_multi_head_attention", multiHeadAttention);
  addFormula(rules, "_transformer_encoder_layer_fwd", encoderLayer);
}

} // namespace mlir::linstock::torch
