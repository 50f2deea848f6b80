#include "Codegen/Lower/Chunk.h"

#include "Dialect/Tile/TileOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::linstock::codegen {

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

static Type withLanes(Type element, int64_t lanes) {
  return lanes == 1 ? element : VectorType::get(lanes, element);
}

Chunk ChunkBuilder::uniform(Value scalar, int64_t lanes) {
  if (!scalar.getType().isIndex())
    return {lanes, scalar};
  if (std::optional<int64_t> constant = getConstantIntValue(scalar))
    return {lanes, nullptr, *constant};
  auto [symbol, isNew] = symbols.try_emplace(scalar);
  if (isNew)
    definitions[symbol->second = SymInt::symbol()] = scalar;
  return {lanes, nullptr, symbol->second};
}

Value ChunkBuilder::index(const SymInt &value) {
  Value &known = indices[value];
  if (std::optional<int64_t> constant = value.constant(); constant && !known)
    known = arith::ConstantIndexOp::create(builder, *constant);
  if (!known)
    known = value.materialize(builder, builder.getLoc(), [&](auto &leaf) {
      return leaf.constant() ? index(leaf) : definitions[leaf];
    });
  return known;
}

Value ChunkBuilder::scalar(const Chunk &chunk) {
  return chunk.isRamp() ? index(chunk.base) : chunk.value;
}

Value ChunkBuilder::expand(const Chunk &chunk) {
  auto splat = [&](Value scalar) -> Value {
    if (chunk.lanes == 1)
      return scalar;
    return builder.createOrFold<vector::BroadcastOp>(
        withLanes(scalar.getType(), chunk.lanes), scalar);
  };
  if (chunk.isUniform() || chunk.lanes == 1)
    return splat(scalar(chunk));
  if (!chunk.isRamp())
    return chunk.value;
  Value lanes = arith::ConstantOp::create(
      builder,
      builder.getIndexVectorAttr(llvm::to_vector(llvm::seq(chunk.lanes))));
  Value steps =
      builder.createOrFold<arith::MulIOp>(lanes, splat(index(chunk.stride)));
  return builder.createOrFold<arith::AddIOp>(splat(index(chunk.base)), steps);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static Type storedType(Type element) {
  if (element.isIndex() || element.isInteger(1))
    return IntegerType::get(element.getContext(),
                            8 * tile::getByteWidth(element));
  return element;
}

/// How many lanes a mask sets, if it is a constant that sets the first few.
static std::optional<int64_t> constantPrefix(const Chunk &mask) {
  if (matchPattern(mask.value, m_Zero()))
    return 0;
  if (matchPattern(mask.value, m_One()))
    return mask.lanes;
  DenseIntElementsAttr bits;
  if (!matchPattern(mask.value, m_Constant(&bits)) ||
      !llvm::is_sorted(bits.getValues<bool>(), std::greater()))
    return std::nullopt;
  return llvm::count(bits.getValues<bool>(), true);
}

Value ChunkBuilder::address(Type stored, Value buffer, Value offset) {
  auto vector = dyn_cast<VectorType>(offset.getType());
  int64_t lanes = vector ? vector.getNumElements() : 1;
  offset = builder.createOrFold<arith::IndexCastOp>(
      withLanes(builder.getI64Type(), lanes), offset);
  return LLVM::GEPOp::create(builder, withLanes(buffer.getType(), lanes),
                             stored, buffer, offset);
}

/// Loads zeros instead if `condition` is there and false.
Value ChunkBuilder::loadIf(Value condition, Type type, Value pointer) {
  if (condition)
    pointer = LLVM::SelectOp::create(builder, condition, pointer,
                                     tile::ZerosOp::create(builder));
  return LLVM::LoadOp::create(builder, type, pointer,
                              tile::getByteWidth(getElementTypeOrSelf(type)));
}

Chunk ChunkBuilder::load(Type element, Value buffer, const Chunk &offsets,
                         const Chunk *mask, const Chunk *other) {
  int64_t lanes = offsets.lanes;
  auto zero = [&](Type type) -> Value {
    return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  };
  std::optional<int64_t> active = mask ? constantPrefix(*mask) : lanes;
  if (active == 0)
    return other ? *other : uniform(zero(element), lanes);
  if (active == lanes)
    mask = nullptr;

  Type stored = storedType(element), vector = withLanes(stored, lanes);
  auto alignment = static_cast<uint32_t>(tile::getByteWidth(stored));
  auto laneAddress = [&](int64_t lane) {
    return address(stored, buffer, index(offsets.base + offsets.stride * lane));
  };
  Value condition = mask ? mask->value : nullptr, loaded;
  bool wholly = !mask || mask->isUniform();
  if (wholly && offsets.isUniform()) {
    loaded =
        loadIf(condition, stored, address(stored, buffer, scalar(offsets)));
  } else if (offsets.isRamp() && offsets.stride == 1) {
    loaded =
        wholly ? loadIf(condition, vector, laneAddress(0))
               : LLVM::MaskedLoadOp::create(builder, vector, laneAddress(0),
                                            condition, zero(vector), alignment);
  } else if (wholly && offsets.isRamp()) {
    SmallVector<Value> elements;
    for (int64_t lane : llvm::seq(lanes))
      elements.push_back(loadIf(condition, stored, laneAddress(lane)));
    loaded = vector::FromElementsOp::create(builder, vector, elements);
  } else {
    Value all = arith::ConstantIntOp::create(builder, 1, 1);
    loaded = LLVM::masked_gather::create(
        builder, vector, address(stored, buffer, expand(offsets)),
        expand(mask ? *mask : Chunk{lanes, all}), zero(vector), alignment);
  }

  if (element.isInteger(1))
    loaded = arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, loaded,
                                   zero(loaded.getType()));
  if (element.isIndex())
    loaded = arith::IndexCastOp::create(
        builder,
        loaded.getType() == stored ? element : withLanes(element, lanes),
        loaded);
  Chunk result = isa<VectorType>(loaded.getType()) ? Chunk{lanes, loaded}
                                                   : uniform(loaded, lanes);
  if (!mask || !other ||
      (other->value && (matchPattern(other->value, m_Zero()) ||
                        matchPattern(other->value, m_PosZeroFloat()))))
    return result;
  Value inside = expand(result), outside = expand(*other);
  Value chosen = arith::SelectOp::create(builder, condition, inside, outside);
  return lanes == 1 ? uniform(chosen, 1) : Chunk{lanes, chosen};
}

/// Stores the lanes of `value`, which may be fewer than those of `offsets`.
void ChunkBuilder::storeLanes(Value value, Value buffer, const Chunk &offsets,
                              Value mask) {
  Type stored = getElementTypeOrSelf(value);
  auto alignment = static_cast<uint32_t>(tile::getByteWidth(stored));
  auto vector = dyn_cast<VectorType>(value.getType());
  if (!vector || (offsets.isRamp() && offsets.stride == 1)) {
    Value pointer = address(stored, buffer, scalar(offsets));
    if (mask)
      LLVM::MaskedStoreOp::create(builder, value, pointer, mask, alignment);
    else
      LLVM::StoreOp::create(builder, value, pointer, alignment);
  } else if (offsets.isRamp() && !mask) {
    for (int64_t lane : llvm::seq(vector.getNumElements()))
      storeLanes(vector::ExtractOp::create(builder, value, lane), buffer,
                 {1, nullptr, offsets.base + offsets.stride * lane}, nullptr);
  } else {
    if (!mask)
      mask =
          expand({offsets.lanes, arith::ConstantIntOp::create(builder, 1, 1)});
    LLVM::masked_scatter::create(builder, value,
                                 address(stored, buffer, expand(offsets)), mask,
                                 alignment);
  }
}

void ChunkBuilder::store(const Chunk &value, Value buffer, const Chunk &offsets,
                         const Chunk *mask) {
  std::optional<int64_t> active = mask ? constantPrefix(*mask) : value.lanes;
  if (active == 0)
    return;
  Value data = expand(value);
  Type element = getElementTypeOrSelf(data);
  Type stored = withLanes(storedType(element), value.lanes);
  if (element.isInteger(1))
    data = arith::ExtUIOp::create(builder, stored, data);
  if (element.isIndex())
    data = arith::IndexCastOp::create(builder, stored, data);

  if (active == value.lanes)
    return storeLanes(data, buffer, offsets, nullptr);
  // Masked stores are slow on some processors, and a narrower one is exact.
  if (active && offsets.isRamp())
    return storeLanes(
        vector::ShuffleOp::create(builder, data, data,
                                  llvm::to_vector(llvm::seq(*active))),
        buffer, offsets, nullptr);
  if (!mask->isUniform())
    return storeLanes(data, buffer, offsets, mask->value);
  auto branch = scf::IfOp::create(builder, mask->value);
  OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  storeLanes(data, buffer, offsets, nullptr);
  forgetIndices();
}

} // namespace mlir::linstock::codegen
