// Interval arithmetic, on just the ops that quantise and unpack. It tells 4-bit
// levels from 8-bit ones, whatever type holds them.

#include "Codegen/Quant/Ranges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

using namespace arith;

static Range wholeRange(Type type) {
  return type.isInteger() ? Range::ofBits(type.getIntOrFloatBitWidth())
                          : Range();
}

static Range asUnsigned(const Range &range, Type type) {
  if (range.low >= 0 || !type.isInteger())
    return range;
  Range whole = Range::ofBits(type.getIntOrFloatBitWidth(), /*isSigned=*/false);
  return range.high < 0 ? range + (whole.high + 1) : whole;
}

static Range rangeOfConstant(TypedAttr value) {
  auto real = dyn_cast<FloatAttr>(value);
  double number =
      real ? real.getValueAsDouble()
           : cast<IntegerAttr>(value).getValue().signedRoundToDouble();
  // NaN fails this too.
  return std::abs(number) < 0x1p53 ? Range{number, number} : Range();
}

/// For `andi` and `cmpi`. As a signed bit, true is -1.
static Range evaluate(const Node &node, int64_t a, int64_t b) {
  int64_t result = a & b;
  if (node.is<CmpIOp>()) {
    auto predicate = node.attributes.getAs<CmpIPredicateAttr>("predicate");
    auto wide = [](int64_t x) { return APInt(64, x, /*isSigned=*/true); };
    result = applyCmpPredicate(predicate.getValue(), wide(a), wide(b)) ? -1 : 0;
  }
  return Range{0, 0} + static_cast<double>(result);
}

/// Leaves it to the caller to see whether the result fits its type.
static Range transfer(const Node &node, ArrayRef<Range> operands) {
  if (node.access.buffer)
    return node.type == node.access.buffer->elementType && node.guards.empty()
               ? node.access.buffer->range.value_or(Range())
               : Range();
  if (TypedAttr value = node.constant())
    return rangeOfConstant(value);
  if (node.kind == Node::Kind::Index && node.index.constant())
    return rangeOfConstant(IntegerAttr::get(
        IndexType::get(node.type.getContext()), node.index.estimate()));
  if (operands.empty())
    return {};
  const Range &a = operands.front(), &b = operands.back();
  // Narrower floats could round a bound outwards.
  bool isExact =
      !node.type.isFloat() ||
      (a.magnitude() <= 256 && a.low == std::floor(a.low) &&
       a.high == std::floor(a.high) && node.type.getIntOrFloatBitWidth() >= 16);
  if (node.is<ExtFOp, ExtSIOp, TruncIOp>() ||
      (isExact && node.is<SIToFPOp, TruncFOp>()))
    return a;
  if (isExact && node.is<ExtUIOp, UIToFPOp>())
    return asUnsigned(a, node.operands[0]->type);
  // NaN becomes 0 in the low bits.
  if (node.is<FPToSIOp>())
    return Range{std::floor(a.low), std::ceil(a.high)}.join({0, 0});
  // A shift by a constant comes with a test of that constant.
  if (node.is<SelectOp>() && a.isSingle())
    return a.low == 0 ? b : operands[1];
  if (node.is<CmpIOp, AndIOp>() && a.isSingle() && b.isSingle())
    return evaluate(node, std::llround(a.low), std::llround(b.low));
  if (node.kind == Node::Kind::Pad || node.is<SelectOp>())
    return operands.end()[-2].join(b);
  if (node.is<MinimumFOp, MinSIOp>())
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (node.is<MaximumFOp, MaxSIOp>())
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (node.is<AndIOp>() && (a.low >= 0 || b.low >= 0))
    return {0, b.low >= 0 ? b.high : a.high};
  if (a.join(b).magnitude() > 0x1p50)
    return {};
  if (node.is<AddIOp>())
    return {a.low + b.low, a.high + b.high};
  if (node.is<SubIOp>())
    return {a.low - b.high, a.high - b.low};
  if (node.is<ShRSIOp, ShRUIOp>() && b.isSingle() && Range{0, 63}.contains(b)) {
    Range shifted = node.is<ShRUIOp>() ? asUnsigned(a, node.type) : a;
    double divisor = std::exp2(b.low);
    return {std::floor(shifted.low / divisor),
            std::floor(shifted.high / divisor)};
  }
  return {};
}

Range rangeOf(const Expr &expr) {
  DenseMap<const Node *, Range> ranges;
  Walker([&](const Node &node) {
    auto operands = llvm::map_to_vector<3>(
        node.operands, [&](const Expr &e) { return ranges[e.get()]; });
    Range range = transfer(node, operands), whole = wholeRange(node.type);
    ranges[&node] = whole.contains(range) ? range : whole;
  })(expr);
  return ranges[expr.get()];
}

Range unsignedRangeOf(const Expr &expr) {
  return asUnsigned(rangeOf(expr), expr->type);
}

void inferRanges(Program &program) {
  DenseMap<const Buffer *, unsigned> writesLeft;
  for (const Nest &nest : program.nests())
    for (const Store &store : nest.stores)
      ++writesLeft[store.access.buffer];
  // Until its last write, a buffer is read as if it could hold anything.
  DenseMap<const Buffer *, Range> soFar;
  for (const Nest &nest : program.nests()) {
    for (const Store &store : nest.stores) {
      Buffer *buffer = store.access.buffer;
      Range range = rangeOf(store.value);
      Range &all = soFar.try_emplace(buffer, range).first->second;
      all = all.join(range);
      if (--writesLeft[buffer] == 0 && buffer->home == Buffer::Home::Temporary)
        buffer->range = all;
    }
  }
}

} // namespace mlir::linstock::codegen
