#include "Codegen/Emit/Staging.h"

#include "Dialect/Hexagon/HexagonOps.h"
#include "runtime/hexagon/abi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::linstock::codegen {

int64_t Staging::Run::countVectors() const {
  return llvm::divideCeilSigned(most * tile::getByteWidth(buffer->elementType),
                                LINSTOCK_HVX_BYTES);
}

std::optional<Staging::Run>
Staging::runOf(const Kernel &kernel, const Nest &nest, const Node &load) const {
  const Schedule &schedule = nest.schedule;
  const Buffer *buffer = load.access.buffer;
  SymInt offset = load.access.offset();
  // Panels are read in the order that they lie in, though not linearly.
  bool isPanels = buffer == schedule.panels && !schedule.streamsPanels;
  if (!schedule.lane || load.access.isIndirect() || !load.guards.empty() ||
      (!isPanels && offset.strideOf(*schedule.lane) != 1))
    return std::nullopt;

  // Each loop's first and last value, and its last in the largest block.
  Substitution first, last, zero, furthest;
  SymInt touched = 1;
  for (const SymInt &loop :
       llvm::concat<const SymInt>(nest.loops, nest.serial)) {
    if (!offset.dependsOn(loop) || llvm::is_contained(kernel.batch, loop))
      continue;
    std::optional<SymInt> stride = offset.strideOf(loop);
    if (!isPanels && !(stride && stride->isAtLeast(0)))
      return std::nullopt;
    Range range{0, loop.extent()};
    SymInt span = loop.extent();
    if (llvm::is_contained(kernel.rows, loop)) {
      if (kernel.rows.size() > 1)
        return std::nullopt;
      range = rowSymbols;
      span = kernel.rowTilesPerBlock * kernel.height;
    } else if (loop == schedule.lane) {
      // The last panel is read whole.
      if (isPanels)
        span = range.end = span.ceilDiv(schedule.width) * schedule.width;
      if (kernel.laneTilesPerBlock) {
        range = {laneTileSymbols.begin * schedule.width,
                 SymInt::min(laneTileSymbols.end * schedule.width, range.end)};
        span = kernel.laneTilesPerBlock * schedule.width;
      }
    }
    if (!isPanels && span.isAtLeast(loop.extent()) && loop.extent().constant())
      span = loop.extent();
    first.set(loop, range.begin);
    last.set(loop, range.end - 1);
    zero.set(loop, 0);
    furthest.set(loop, span - 1);
    touched *= span;
  }

  // Worth a DMA if it is long, mostly used, and not the same for each block.
  SymInt length = furthest(offset) - zero(offset) + 1;
  std::optional<int64_t> most = length.constant();
  if (!most || *most < kTuning.minStagedElements ||
      !(touched * 2).isAtLeast(length) ||
      (!isPanels && buffer->isConstant && first(offset).constant()))
    return std::nullopt;
  return Run{buffer, first(offset), last(offset), *most};
}

Staging::Staging(const Kernel &kernel, const Target &target) {
  if (!target.scratchpadBytes || kernel.nests.front().isConstant())
    return;
  llvm::MapVector<const Buffer *, std::optional<Run>> found;
  for (const Nest &nest : kernel.nests) {
    nest.forEachLoad([&](const Node &load) {
      std::optional<Run> run = runOf(kernel, nest, load);
      std::optional<Run> &known =
          found.try_emplace(load.access.buffer, run).first->second;
      if (known != run)
        known.reset();
    });
    for (const Store &store : nest.stores)
      found[store.access.buffer].reset();
  }

  // Each run takes two places, and the scratchpad has a margin at each end.
  int64_t vectorsLeft = target.scratchpadBytes / LINSTOCK_HVX_BYTES - 2;
  for (const std::optional<Run> &run : llvm::make_second_range(found)) {
    if (!run || 2 * run->countVectors() > vectorsLeft ||
        runs.size() == LINSTOCK_DMA_DEPTH / 2)
      continue;
    vectorsLeft -= 2 * run->countVectors();
    runs.push_back(*run);
  }
}

void Staging::emit(FunctionEmitter &function, Substitution at,
                   const Range &rows, const Range &laneTiles,
                   function_ref<void()> body) const {
  ImplicitLocOpBuilder &builder = function.builder;
  for (const auto &[symbols, range] :
       {std::pair(rowSymbols, rows), {laneTileSymbols, laneTiles}}) {
    at.set(symbols.begin, range.begin);
    at.set(symbols.end, range.end);
  }
  SmallVector<hexagon::FetchOp> fetches;
  for (const Run &run : runs) {
    Value buffer = function.pointer(run.buffer);
    Value first = function.scalar(at(run.first));
    Value count = function.scalar(at(run.last - run.first + 1));
    fetches.push_back(hexagon::FetchOp::create(
        builder,
        builder.getType<hexagon::BlockedType>(run.countVectors(),
                                              run.buffer->elementType),
        buffer, first, count));
  }
  body();

  IRRewriter rewriter(builder);
  for (hexagon::FetchOp fetch : fetches) {
    for (Operation *user : llvm::to_vector(fetch.getBuffer().getUsers())) {
      auto load = dyn_cast<tile::LoadOp>(user);
      if (!load)
        continue;
      rewriter.setInsertionPoint(load);
      Value first =
          tensor::SplatOp::create(rewriter, load.getLoc(), fetch.getFirst(),
                                  load.getOffsets().getType());
      Value offsets = arith::SubIOp::create(rewriter, load.getLoc(),
                                            load.getOffsets(), first);
      rewriter.replaceOpWithNewOp<hexagon::ReadOp>(load, load.getType(), fetch,
                                                   offsets, load.getMask(),
                                                   load.getOther());
    }
  }
}

} // namespace mlir::linstock::codegen
