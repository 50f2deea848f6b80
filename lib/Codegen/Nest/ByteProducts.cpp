// A quantised model multiplies floats, but each is a byte that was shifted and
// scaled. The sum can be taken over the bytes, four at a time:
//
//   sum (a - z) s * b t  =  (sum a b - z * sum b) * s t
//
// Here a is unsigned and b is signed; flipping a byte's top bit makes it so,
// and moves its zero by 128. The zero of b must then be 0, as it is for
// symmetric weights. Any other product stays as it was.
//
// This is the one place where a product is handed to a wider instruction, and
// so where a matrix unit would come in.

#include "Codegen/Nest/Contraction.h"
#include "Codegen/Nest/Stages.h"
#include "Dialect/Hexagon/HexagonOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {
namespace {

constexpr int64_t kBytesPerWord = 4;

/// (level - zero) * scale, or 0 where a guard is negative.
struct Quantized {
  Expr level;
  bool isSigned;
  /// Either may be null.
  Expr zero = nullptr, scale = nullptr;
  Indices guards = {};
};

class ByteProducts {
public:
  ByteProducts(Program &program, MLIRContext *context)
      : program(program), builder(context) {}

  bool run();

private:
  Expr lookThrough(const Expr &expr) const;
  Expr withoutBroadcasts(const Expr &parameter) const;
  std::optional<Quantized> analyze(const Expr &expr) const;
  std::optional<double> constantOf(const Expr &expr) const;
  bool rewrite(Nests::iterator nest);
  Expr storeBytes(Nests::iterator nest, const Node &load, unsigned summed,
                  int64_t padding);
  Expr packWord(const Quantized &weight, const SymInt &loop,
                const SymInt &word);
  Expr precompute(Nests::iterator nest, const Expr &value, bool isSummed);

  template <typename Op>
  Expr convert(const Expr &value, Type type) {
    return makeApply(OperationName(Op::getOperationName(), type.getContext()),
                     type, value);
  }
  Expr toSingle(const Expr &value);
  Expr integer(unsigned bits, int64_t value) {
    return makeConstant(builder.getIntegerAttr(
        builder.getIntegerType(bits), llvm::SignExtend64(value, bits)));
  }
  Expr withSign(const Quantized &x, bool isSigned) {
    return x.isSigned == isSigned
               ? x.level
               : makeApply<arith::XOrIOp>({x.level, integer(8, 0x80)});
  }

  Program &program;
  Builder builder;
  Nests *nests = nullptr;
  /// The nests so far in this section that alone define a buffer.
  DenseMap<const Buffer *, const Nest *> definitions;
};

} // namespace

//===----------------------------------------------------------------------===//
// Finding the bytes
//===----------------------------------------------------------------------===//

Expr ByteProducts::lookThrough(const Expr &expr) const {
  const Nest *source = definitions.lookup(expr->access.buffer);
  if (!source || expr->access.isIndirect())
    return expr;
  return lookThrough(
      guardLoads(source->valueAt(expr->access.indices), expr->guards));
}

/// Or a parameter would seem to differ at each step of the sum.
Expr ByteProducts::withoutBroadcasts(const Expr &parameter) const {
  return Rewriter([&](Node &node) -> Expr {
    if (!node.access.buffer)
      return nullptr;
    Expr source = lookThrough(makeLoad(node.access, node.guards));
    bool isCast =
        source->operands.size() == 1 && source->kind == Node::Kind::Apply;
    return isCast                     ? withoutBroadcasts(source)
           : source->operands.empty() ? source
                                      : nullptr;
  })(parameter);
}

std::optional<double> ByteProducts::constantOf(const Expr &expr) const {
  Expr value = lookThrough(expr);
  if (value->is<arith::SIToFPOp, arith::ExtSIOp, arith::ExtFOp>())
    return constantOf(value->operands[0]);
  if (value->kind == Node::Kind::Index)
    return value->index.constant();
  if (auto real = dyn_cast_if_present<FloatAttr>(value->constant()))
    return real.getValueAsDouble();
  if (auto whole = dyn_cast_if_present<IntegerAttr>(value->constant()))
    return whole.getValue().getSExtValue();
  return std::nullopt;
}

std::optional<Quantized> ByteProducts::analyze(const Expr &expr) const {
  Expr node = lookThrough(expr);
  // Narrower types would have rounded or wrapped.
  if (node->operands.empty() || !node->type.isIntOrFloat() ||
      node->type.getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  const Expr &first = node->operands.front(), &last = node->operands.back();
  bool keepsSign = node->is<arith::SIToFPOp, arith::ExtSIOp>();
  if (first->type.isInteger(8) &&
      (keepsSign || node->is<arith::UIToFPOp, arith::ExtUIOp>()))
    return Quantized{first, keepsSign};
  if (keepsSign || node->is<arith::ExtFOp, arith::TruncFOp>())
    return analyze(first);

  bool isPad = node->kind == Node::Kind::Pad && constantOf(last) == 0;
  bool subtracts = node->is<arith::SubFOp, arith::SubIOp>();
  if (!isPad && !subtracts && !node->is<arith::MulFOp>())
    return std::nullopt;
  std::optional<Quantized> x = analyze(first);
  if (x && isPad)
    llvm::append_range(x->guards, node->guards);
  else if (!x || x->scale || !x->guards.empty() || (subtracts && x->zero))
    return std::nullopt;
  else
    (subtracts ? x->zero : x->scale) = withoutBroadcasts(last);
  return x;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

Expr ByteProducts::toSingle(const Expr &value) {
  Type single = builder.getF32Type();
  if (value->type == single)
    return value;
  return value->type.isFloat() ? convert<arith::TruncFOp>(value, single)
                               : convert<arith::SIToFPOp>(value, single);
}

/// Stores the levels of the buffer that `load` reads, with its dimension
/// `summed` innermost and in whole words. Returns the load of a word.
Expr ByteProducts::storeBytes(Nests::iterator nest, const Node &load,
                              unsigned summed, int64_t padding) {
  Buffer *floats = load.access.buffer;
  Buffer *bytes = program.addBuffer(builder.getI8Type(), floats->shape);
  bytes->makeRowMajor();
  llvm::erase(*bytes->order, summed);
  bytes->order->push_back(summed);
  bytes->gap = llvm::mod(-bytes->shape[summed].estimate(), kBytesPerWord);

  Nest &writer = *nests->emplace(nest, nest->loc);
  Indices at = writer.addLoops(bytes->shape);
  Quantized x = analyze(makeLoad({floats, at}))
                    .value_or(Quantized{makeLoad({floats, at}), padding != 0});
  writer.stores.push_back(
      {{bytes, at},
       makePad(x.guards, withSign(x, false), integer(8, padding))});

  Node word = load;
  word.type = builder.getI32Type();
  word.access.buffer = bytes;
  return std::make_shared<const Node>(word);
}

/// The four weights from step `4 * word` of `loop` on. Past its end they are 0.
Expr ByteProducts::packWord(const Quantized &weight, const SymInt &loop,
                            const SymInt &word) {
  Expr packed;
  for (int64_t byte : llvm::seq(kBytesPerWord)) {
    SymInt step = word * kBytesPerWord + byte;
    Indices guards;
    if (!loop.extent().isAtLeast(step + 1))
      guards.push_back(loop.extent() - 1 - step);
    Expr level =
        guardLoads(Substitution(loop, step)(withSign(weight, true)), guards);
    Expr part = makeApply<arith::ShLIOp>(
        {convert<arith::ExtUIOp>(makePad(guards, level, integer(8, 0)),
                                 builder.getI32Type()),
         integer(32, 8 * byte)});
    packed = packed ? makeApply<arith::OrIOp>({packed, part}) : part;
  }
  return packed;
}

/// Stores `value`, or its sum over the nest's steps, in a nest of its own. For
/// weights that runs once.
Expr ByteProducts::precompute(Nests::iterator nest, const Expr &value,
                              bool isSummed) {
  Indices used = llvm::filter_to_vector<4>(
      nest->loops, [&](const SymInt &i) { return dependsOn(value, i); });
  Buffer *buffer = program.addBuffer(value->type, extentsOf(used));
  Nest &writer = *nests->emplace(nest, nest->loc);
  Indices at = writer.addLoops(buffer->shape);
  Substitution own(used, at);
  Expr soFar = makeAccumulator(0, value->type);
  if (isSummed) {
    for (const SymInt &loop : nest->serial)
      own.set(loop, writer.addSerialLoop(loop.extent()));
    writer.accumulators.push_back(
        {integer(32, 0), makeApply<arith::AddIOp>({soFar, own(value)})});
  }
  writer.stores.push_back({{buffer, at}, isSummed ? soFar : own(value)});
  return makeLoad({buffer, used});
}

/// The longest of the nest's serial loops that is one whole dimension of
/// `load`.
static std::optional<unsigned> findSummedDimension(const Nest &nest,
                                                   const Node &load) {
  std::optional<unsigned> best;
  const Indices &indices = load.access.indices;
  const Indices &shape = load.access.buffer->shape;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    auto uses = [&](const SymInt &other) { return other.dependsOn(index); };
    if (llvm::is_contained(nest.serial, index) &&
        index.extent() == shape[dim] && llvm::count_if(indices, uses) == 1 &&
        (!best || shape[dim].isAtLeast(shape[*best])))
      best = dim;
  }
  return best;
}

bool ByteProducts::rewrite(Nests::iterator nest) {
  // So that no sum of bytes overflows.
  constexpr int64_t kMostSteps = 1 << 16;
  std::optional<Contraction> product = Contraction::match(*nest);
  if (!product || nest->isConstant() || nest->overwrites ||
      !nest->checks.empty() || nest->steps().constant().value_or(0) == 0 ||
      nest->steps().estimate() > kMostSteps)
    return false;
  Type type = product->streamed->type, word = builder.getI32Type();
  std::optional<Quantized> a = analyze(product->streamed);
  std::optional<Quantized> b = analyze(product->packed);
  if (!a || !b || (!type.isF32() && type != word))
    return false;

  // An integer product extends its operands in the nest itself.
  const Node &load =
      product->streamed->access.buffer ? *product->streamed : *a->level;
  if ((&load == a->level.get() && (a->zero || !a->guards.empty())) ||
      !load.access.buffer || load.access.isIndirect() || !load.guards.empty())
    return false;
  std::optional<unsigned> summed = findSummedDimension(*nest, load);
  auto varies = [&](const Expr &parameter) {
    return parameter && llvm::any_of(nest->serial, [&](const SymInt &loop) {
             return dependsOn(parameter, loop);
           });
  };
  auto zeroOf = [&](const Quantized &x) {
    return x.zero ? constantOf(x.zero) : 0;
  };
  int64_t shift = a->isSigned ? 128 : 0;
  // Padding is the byte that stands for 0.
  std::optional<double> zero = zeroOf(*a);
  int64_t padding = std::lround(std::clamp(zero.value_or(0) + shift, 0., 255.));
  bool isZeroAByte = zero == padding - shift;
  if (!summed || zeroOf(*b) != (b->isSigned ? 0 : 128) || !b->guards.empty() ||
      varies(a->scale) || varies(b->scale) ||
      (!isZeroAByte && (varies(a->zero) || !a->guards.empty() || type == word)))
    return false;

  auto widened = convert<arith::ExtSIOp>(withSign(*b, true), word);
  Expr sums = precompute(nest, widened, /*isSummed=*/true);
  Expr total = makeAccumulator(0, word);
  if (isZeroAByte)
    total = makeApply<arith::SubIOp>(
        {total,
         precompute(nest,
                    makeApply<arith::MulIOp>({sums, integer(32, padding)}),
                    false)});
  Accumulator &accumulator = nest->accumulators.front();
  if (type.isF32()) {
    total = toSingle(total);
    if (!isZeroAByte) {
      Expr z = makeApply<arith::AddFOp>(
          {toSingle(a->zero), toSingle(integer(32, shift))});
      total = makeApply<arith::SubFOp>(
          {total, makeApply<arith::MulFOp>({z, toSingle(sums)})});
    }
    for (const Expr &scale : {a->scale, b->scale})
      if (scale)
        total = makeApply<arith::MulFOp>(
            {total, scale->type == type
                        ? scale
                        : precompute(nest, toSingle(scale), false)});
  }
  if (constantOf(accumulator.init) != 0)
    total = type.isF32() ? makeApply<arith::AddFOp>({total, accumulator.init})
                         : makeApply<arith::AddIOp>({total, accumulator.init});

  SymInt loop = load.access.indices[*summed];
  Expr levels = storeBytes(nest, load, *summed, padding);
  llvm::erase(nest->serial, loop);
  SymInt step = nest->addSerialLoop(loop.extent().ceilDiv(kBytesPerWord));
  Expr dot = makeApply<hexagon::DotOp>(
      {Substitution(loop, step * kBytesPerWord)(levels),
       packWord(*b, loop, step)});
  nest->rewrite([&](Node &node) {
    return node.kind == Node::Kind::Accumulator ? total : nullptr;
  });
  accumulator = {integer(32, 0),
                 makeApply<arith::AddIOp>({makeAccumulator(0, word), dot})};
  return true;
}

bool ByteProducts::run() {
  bool changed = false;
  for (Section &section : program.sections) {
    nests = &section.nests;
    bool isFirst = true;
    for (auto nest = nests->begin(); nest != nests->end(); ++nest) {
      // Constants aside, what was true before either of these may not be after.
      if (std::exchange(isFirst, false) || nest->overwrites)
        for (auto &[buffer, source] : definitions)
          source =
              buffer->isConstant && !nest->writes(buffer) ? source : nullptr;
      if (nest->definesBuffer() &&
          nest->stores.front().access.buffer->home == Buffer::Home::Temporary) {
        definitions[nest->stores.front().access.buffer] = &*nest;
      } else if (summedProduct(*nest)) {
        nest->splitLoops();
        changed |= rewrite(nest);
      }
    }
  }
  return changed;
}

void multiplyBytes(Program &program, const Target &target) {
  if (!target.hasHVX() ||
      !ByteProducts(program, program.sections.front().loc.getContext()).run())
    return;
  program.removeDeadCode();
  hoistConstants(program);
}

} // namespace mlir::linstock::codegen
