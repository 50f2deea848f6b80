#include "Conversion/Triton/Emitter.h"

#include "Conversion/Triton/Elementwise.h"
#include "runtime/abi.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::linstock::tt {

//===----------------------------------------------------------------------===//
// Scratch
//===----------------------------------------------------------------------===//

Buffer Emitter::allocate(Shape shape, Type element, Operation *last) {
  Buffer buffer{element, SmallVector<int64_t, 2>(shape.size())};
  int64_t width = tile::getByteWidth(element), count = 1;
  // Rows are a power of two long, so a column would fall in few cache sets.
  int64_t gap = std::max(target.cacheLineBytes, target.vectorBytes) / width;
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (dim + 2 == shape.size() && shape[dim] > 1 && count >= 4 * gap)
      count += gap;
    buffer.strides[dim] = std::exchange(count, count * shape[dim]);
  }
  int64_t bytes = llvm::alignTo(count * width, LINSTOCK_ALIGNMENT);
  for (const auto &[begin, use] : live)
    if (buffer.begin + bytes > begin)
      buffer.begin = use.first;
  buffer.end = buffer.begin + bytes;
  live[buffer.begin] = {buffer.end, last};
  scratchBytes = std::max(scratchBytes, buffer.end);
  return buffer;
}

Buffer Emitter::allocate(Value like, Operation *last) {
  return allocate(shapeOf(like), heldType(like.getType()), last);
}

Buffer Emitter::place(Value result) {
  if (!buffers.contains(result)) {
    Operation *last = result.getDefiningOp();
    for (const Read &read : plan.readsOf(result))
      if (Operation *reader = last->getBlock()->findAncestorOpInBlock(*read.op);
          last->isBeforeInBlock(reader))
        last = reader;
    buffers[result] = allocate(result, last);
  }
  return buffers[result];
}

Buffer Emitter::bufferOf(Value block, Type element, Operation *reader) {
  if (buffers.contains(block) && buffers[block].element == element)
    return buffers[block];
  Buffer buffer = allocate(shapeOf(block), element, reader);
  fill(buffer, block);
  return buffer;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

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
    SymInt lane = lanes.width > 1 ? SymInt::counter(lanes.width) : 0;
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

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Values Emitter::apply(Region &body, ValueRange arguments) {
  for (auto [argument, value] : llvm::zip(body.getArguments(), arguments))
    scalars[argument] = value;
  emit(body.front());
  Values results;
  for (Value value : body.front().getTerminator()->getOperands())
    results.push_back(scalars.at(value));
  return results;
}

void Emitter::emit(Operation *op) {
  auto lanes = [&](bool isOnTiles) {
    return isOnTiles ? lanesFor(shapeOf(op->getResult(0))) : Lanes();
  };
  TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::WhileOp, AssertOp, DotOp, GatherOp, HistogramOp,
            PrintOp, ReduceOp, ScanOp, StoreOp>([&](auto op) { emit(op); })
      .Case<scf::IfOp, scf::IndexSwitchOp>([&](auto) { emitBranches(op); })
      .Case<AtomicLoadOp, AtomicStoreOp, AtomicUpdateOp>(
          [&](auto op) { emitAtomic(op, op.getPointers(), op.getMask()); })
      .Case([&](AtomicSwapOp op) { emitAtomic(op, op.getPointers(), nullptr); })
      // One thread runs a whole program, in order.
      .Case<BarrierOp, LLVM::AssumeOp>([](auto) {})
      .Case([&](ProgramIdOp op) {
        scalars[op] = grid.position[op.getAxis()[0] - 'x'];
      })
      .Case([&](NumProgramsOp op) {
        scalars[op] = grid.size[op.getAxis()[0] - 'x'];
      })
      .Case([&](UnsplatOp op) {
        Position first(shapeOf(op.getSource()).size());
        Value value = Tile(*this).get(op.getSource(), first);
        scalars[op] = value;
      })
      .Case([&](MapOp map) {
        define(op->getResults(), lanes(runsOnTiles(map.getBody())),
               [&](Tile &tile, auto &at) {
                 return apply(map.getBody(), tile.getAll(map.getSources(), at));
               });
      })
      .Default([&](Operation *) {
        if (auto load = dyn_cast<LoadOp>(op); load && load.getIsVolatile())
          LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire);
        define(op->getResults(), lanes(!callsLibm(op)),
               [&](Tile &tile, const Position &at) {
                 return Values{tile.compute(op->getResult(0), at)};
               });
      });
}

void Emitter::emit(Block &block) {
  // Whatever a terminator read is no longer needed once its parent is done.
  for (Operation &op : block.without_terminator()) {
    if (plan.isLazy(&op))
      continue;
    b.setLoc(op.getLoc());
    emit(&op);
    std::erase_if(live, [&](const auto &entry) {
      return op.isAncestor(entry.second.second);
    });
  }
}

Emitter::Emitter(KernelBuilder &builder, FuncOp kernel, const Target &target,
                 Value scratch, Grid grid, ValueRange arguments)
    : Scope(builder, scratch), target(target), plan(kernel),
      grid(std::move(grid)) {
  apply(kernel.getBody(), arguments);
}

} // namespace mlir::linstock::tt
