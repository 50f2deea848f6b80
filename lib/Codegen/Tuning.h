// Every number that the code generator's decisions rest on, with its reason.
// Facts about a machine are in `Target` instead.

#ifndef LINSTOCK_CODEGEN_TUNING_H
#define LINSTOCK_CODEGEN_TUNING_H

#include <cstdint>

namespace mlir::linstock::codegen {

struct Tuning {
  // Limits that keep compilation short.

  /// A longer chain of views is stored, as reading through it recurses.
  unsigned maxViewChain = 256;
  /// Indices that divide grow exponentially when one is put into another. Past
  /// this many divisions, a tensor is stored, and its readers start afresh.
  int64_t maxDivisions = 32;
  /// Bounds the recursion over a fused expression, and the kernel made of it.
  int64_t maxFusedNodes = 400;
  /// Unrolling a tile into more vectors would spill, and take LLVM minutes.
  int64_t maxChunks = 256;

  // Rematerialisation.

  /// An attention mask takes about a dozen ops, which cost less than a load
  /// that misses the cache.
  int64_t maxRematerializedNodes = 16;
  /// What the expression reads must be this much smaller than what it makes,
  /// or recomputing it would save no memory traffic.
  int64_t minExpansion = 8;

  // Products.

  /// Packing at each call pays off only with this many rows and columns.
  int64_t minSizeWorthPacking = 4;
  /// Steps of the sum in one turn of its loop. Four hide the loop's own cost.
  int64_t productUnroll = 4;
  /// Memory serves up to this many streams faster than one.
  int64_t maxPanelStreams = 4;
  /// A block of panels takes one part in this many of a core's cache. The rest
  /// is for the next block, the rows and the results.
  int64_t cacheParts = 4;
  /// With fewer row tiles, threads divide the weights and not the rows.
  int64_t minRowTilesToDivide = 8;
  /// Each block of rows meets all of the weights, so it has to be worth that.
  int64_t minRowTilesPerBlock = 12;

  // Winograd's algorithm.

  /// Transforming one value takes as long as this many multiply-adds.
  double winogradTransformCost = 20;
  /// It is less accurate, so it must promise this fraction of the direct time.
  double winogradMargin = 0.85;
  /// The epilogue is repeated for each output of a patch, up to 16 times.
  int64_t maxWinogradNodes = 40;

  // Other nests.

  /// Instructions for each element that is gathered or scattered, and for
  /// combining the lanes of a vector.
  double gatherCost = 1.5, scatterCost = 2, acrossLanesCost = 16;
  /// Rows and vectors of a tile: enough independent work to hide latency, and
  /// little enough not to spill. A tile of one row has twice the vectors.
  int64_t loopTileRows = 4, loopTileVectors = 2;
  /// A larger expression fills the registers with one vector.
  int64_t maxNodesToUnroll = 100;
  /// Unrolling a window's row this long lets a tile's rows share their loads.
  int64_t maxUnrolledWindow = 8;
  /// The next rows are prefetched for windows of up to 3 x 3. Larger ones spend
  /// long enough on each line for the hardware to keep up.
  int64_t maxPrefetchedWindow = 9;
  /// A sum of floats adds this many terms, or partial sums, in one run, which
  /// keeps it as accurate as PyTorch's.
  int64_t termsPerRun = 32;
  /// A reduction is split into blocks of this many steps, if it makes at least
  /// `minBlocks`: a launch costs about as much as one block.
  int64_t stepsPerBlock = 4096, minBlocks = 4;

  // Grids.

  /// Scalar operations in a point of the grid: enough that taking it costs
  /// little, and few enough that threads finish together.
  int64_t workPerPoint = 1 << 17;
  /// Nests that share fewer rows stay apart, or threads would be idle.
  int64_t minSharedRows = 8;
  /// Starting a DMA costs more than reading fewer elements directly.
  int64_t minStagedElements = 512;
};

inline constexpr Tuning kTuning;

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_TUNING_H
