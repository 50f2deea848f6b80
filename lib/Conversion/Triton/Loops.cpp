#include "Conversion/Triton/Elementwise.h"
#include "Conversion/Triton/Emitter.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::linstock::tt {

Emitter::Lanes Emitter::lanesFor(Shape shape) const {
  // Enough to hide the latency of a sum, and to pay for the guards.
  constexpr int64_t kVectorsPerTile = 4, kFewestLanes = 4;
  if (shape.empty())
    return {};
  size_t dim = shape.size() - 1;
  for (size_t other = dim; other-- > 0;)
    if (shape[dim] < kFewestLanes && shape[other] > shape[dim])
      dim = other;
  return {dim, std::min(shape[dim], kVectorsPerTile * target.lanes())};
}

Emitter::Lanes Emitter::alongMemory(Shape shape, Lanes lanes, TileBody body) {
  size_t dim = lanes.width > 1
                   ? findContiguousDim(*this, shape, lanes.dim, body)
                   : lanes.dim;
  return dim == lanes.dim ? lanes : Lanes{dim, lanesFor(shape[dim]).width};
}

Values Emitter::loop(int64_t count, const Values &carried, Step step) {
  if (count <= 1)
    return count ? step(0, carried) : carried;
  Value begin = b.index(0), end = b.index(count), one = b.index(1);
  auto made =
      scf::ForOp::create(b, begin, end, one, carried,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  SymInt counter = SymInt::counter(count);
  counters[counter] = made.getInductionVar();
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToEnd(made.getBody());
  scf::YieldOp::create(b, step(counter, Values(made.getRegionIterArgs())));
  return made.getResults();
}

void Emitter::forEachPosition(Shape shape, Lanes lanes,
                              function_ref<void(Position)> body) {
  if (shape.empty())
    return body({});
  size_t dim = shape.size() - 1;
  int64_t width = dim == lanes.dim ? lanes.width : 1;
  forEachPosition(shape.drop_back(), lanes, [&](Position at) {
    loop(shape[dim] / width, {}, [&](const SymInt &i, const Values &none) {
      at.push_back(i * width);
      body(at);
      return none;
    });
  });
}

Values Emitter::inVersions(const SymInt &lane,
                           function_ref<Values(Tile &)> body, Assume assume) {
  if (assume == Assume::Nothing || lane == 0) {
    Tile tile(*this, lane);
    return body(tile);
  }
  auto next = [&] {
    return inVersions(lane, body, Assume(llvm::to_underlying(assume) + 1));
  };
  Block version;
  Tile tile(*this, lane, assume, b.saveInsertionPoint());
  Values results;
  {
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToEnd(&version);
    results = body(tile);
  }
  if (!tile.getGuard()) {
    version.clear();
    return next();
  }
  auto adopt = [&] {
    b.getBlock()->getOperations().splice(b.getInsertionPoint(),
                                         version.getOperations());
    return results;
  };
  return b.branch(tile.getGuard(), adopt, next);
}

void Emitter::forEachTile(Shape shape, Lanes lanes, TileBody body,
                          Operation *nest) {
  lanes = alongMemory(shape, lanes, body);
  Prefetcher prefetcher(*this, plan, target, nest);
  forEachPosition(shape, lanes, [&](Position at) {
    if (lanes.width > 1 && lanes.dim + 1 == shape.size())
      prefetcher.emit(linearize(at, shape).floorDiv(lanes.width),
                      computeProduct(shape) / lanes.width);
    SymInt lane = makeLane(lanes.width);
    if (lanes.width > 1)
      at[lanes.dim] += lane;
    inVersions(lane, [&](Tile &tile) {
      body(tile, at);
      return Values();
    });
  });
}

void Emitter::fill(const Buffer &buffer, Value block) {
  Shape shape = shapeOf(block);
  forEachTile(shape, lanesFor(shape), [&](Tile &tile, const Position &at) {
    Value value = tile.get(block, at);
    if (buffer.element != heldType(block.getType()))
      value = buffer.element.isFloat()
                  ? narrow(b, widen(b, value, block.getType()), buffer.element)
                  : b.resize(buffer.element, value);
    tile.write(buffer, at, value);
  });
}

void Emitter::assign(Tile &tile, Value result, const Position &at,
                     Value value) {
  if (isBlock(result))
    tile.write(buffers.at(result), at, value);
  else
    scalars[result] = value;
}

void Emitter::define(ValueRange results, Lanes lanes,
                     function_ref<Values(Tile &, const Position &)> compute) {
  for (Value result : llvm::make_filter_range(results, isBlock))
    place(result);
  forEachTile(
      shapeOf(results[0]), lanes,
      [&](Tile &tile, const Position &at) {
        for (auto [result, value] : llvm::zip(results, compute(tile, at)))
          assign(tile, result, at, value);
      },
      results[0].getDefiningOp());
}

} // namespace mlir::linstock::tt
