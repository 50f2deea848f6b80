// From blocked tensors to DMA. A buffer that a loop fills on each trip gets two
// places in VTCM, and a trip starts the next one's copies before its own work:
//
//   start(first)
//   for i:  if i + 1 is a trip: start(i + 1)
//           wait for trip i's copies
//           work on them

#include "Codegen/Hexagon/Passes.h"
#include "runtime/hexagon/abi.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::linstock::codegen {

#define GEN_PASS_DEF_HEXAGONDOUBLEBUFFER
#include "Codegen/Hexagon/Passes.h.inc"

using namespace hexagon;

namespace {

class Placer {
public:
  explicit Placer(func::FuncOp function)
      : builder(ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                                   &function.front())),
        vtcm(VtcmOp::create(builder)) {}

  void pipeline(scf::ForOp loop, ArrayRef<CopyOp> copies);
  void copyAndWait(CopyOp copy);
  /// A vector that is loaded from the edge of a buffer reaches past it.
  int64_t bytesNeeded() const { return used + LINSTOCK_HVX_BYTES; }

private:
  Value word(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 32);
  }
  Value place(CopyOp copy, int64_t offset, Value parity);
  void start(CopyOp copy, Value to, function_ref<Value(Value)> valueOf);
  void finish(CopyOp copy, Value address);

  ImplicitLocOpBuilder builder;
  Value vtcm;
  int64_t used = LINSTOCK_HVX_BYTES;
};

} // namespace

static int64_t bytesOf(CopyOp copy) {
  return copy.getTarget().getType().getVectors() * LINSTOCK_HVX_BYTES;
}

Value Placer::place(CopyOp copy, int64_t offset, Value parity) {
  Value bytes = builder.createOrFold<arith::AddIOp>(
      word(offset),
      builder.createOrFold<arith::MulIOp>(parity, word(bytesOf(copy))));
  return LLVM::GEPOp::create(builder, vtcm.getType(), builder.getI8Type(), vtcm,
                             bytes);
}

void Placer::start(CopyOp copy, Value to, function_ref<Value(Value)> valueOf) {
  auto inBytes = [&](Value elements) {
    return builder.createOrFold<arith::MulIOp>(
        builder.createOrFold<arith::IndexCastOp>(builder.getI32Type(),
                                                 valueOf(elements)),
        word(tile::getByteWidth(copy.getTarget().getType().getElementType())));
  };
  Value buffer = valueOf(copy.getBuffer());
  Value from = LLVM::GEPOp::create(builder, vtcm.getType(), builder.getI8Type(),
                                   buffer, inBytes(copy.getFirst()));
  DmaStartOp::create(builder, to, from, inBytes(copy.getCount()));
}

void Placer::finish(CopyOp copy, Value address) {
  Operation *alloc = copy.getTarget().getDefiningOp();
  copy.erase();
  address = assumeAligned(builder, address);
  for (Operation *user : llvm::make_early_inc_range(alloc->getUsers())) {
    user->replaceAllUsesWith(ValueRange(address));
    user->erase();
  }
  alloc->erase();
}

void Placer::copyAndWait(CopyOp copy) {
  builder.setInsertionPointAfter(copy);
  Value address =
      place(copy, std::exchange(used, used + bytesOf(copy)), word(0));
  start(copy, address, [](Value value) { return value; });
  DmaWaitOp::create(builder, word(0));
  finish(copy, address);
}

/// Whether `value` can be worked out for any trip of `loop`, ahead of it.
static bool isKnownEarly(Value value, scf::ForOp loop) {
  if (value == loop.getInductionVar() || loop.isDefinedOutsideOfLoop(value))
    return true;
  Operation *op = value.getDefiningOp();
  return op && isMemoryEffectFree(op) && !op->getNumRegions() &&
         llvm::all_of(op->getOperands(),
                      [&](Value x) { return isKnownEarly(x, loop); });
}

/// Whether the loop only reads the memory that `copy` does.
static bool isUnchanged(CopyOp copy) {
  auto pointer = dyn_cast<BlockArgument>(copy.getBuffer());
  auto function = copy->getParentOfType<func::FuncOp>();
  return pointer && pointer.getOwner() == &function.front() &&
         function.getArgAttr(pointer.getArgNumber(),
                             LLVM::LLVMDialect::getNoAliasAttrName()) &&
         llvm::all_of(pointer.getUsers(),
                      llvm::IsaPred<CopyOp, tile::LoadOp, tile::PrefetchOp>);
}

void Placer::pipeline(scf::ForOp loop, ArrayRef<CopyOp> copies) {
  SmallVector<int64_t> offsets;
  for (CopyOp copy : copies)
    offsets.push_back(std::exchange(used, used + 2 * bytesOf(copy)));
  auto parityOf = [&](Value trip) -> Value {
    return arith::AndIOp::create(
        builder,
        builder.createOrFold<arith::IndexCastOp>(builder.getI32Type(), trip),
        word(1));
  };
  // Returns whether there is such a trip.
  auto startFor = [&](Value trip) {
    Value exists = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt,
                                         trip, loop.getUpperBound());
    auto branch = scf::IfOp::create(builder, exists);
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(branch.thenBlock());
    IRMapping early;
    early.map(loop.getInductionVar(), trip);
    std::function<Value(Value)> valueOf = [&](Value value) {
      if (!early.contains(value) && !loop.isDefinedOutsideOfLoop(value)) {
        llvm::for_each(value.getDefiningOp()->getOperands(), valueOf);
        builder.clone(*value.getDefiningOp(), early);
      }
      return early.lookupOrDefault(value);
    };
    for (auto [copy, offset] : llvm::zip_equal(copies, offsets))
      start(copy, place(copy, offset, parityOf(trip)), valueOf);
    return exists;
  };

  builder.setInsertionPoint(loop);
  startFor(loop.getLowerBound());
  builder.setInsertionPointToStart(loop.getBody());
  Value trip = loop.getInductionVar();
  Value hasNext =
      startFor(arith::AddIOp::create(builder, trip, loop.getStep()));
  Operation *wait = DmaWaitOp::create(
      builder, arith::SelectOp::create(builder, hasNext,
                                       word(std::ssize(copies)), word(0)));
  for (auto [copy, offset] : llvm::zip_equal(copies, offsets)) {
    builder.setInsertionPointAfter(wait);
    finish(copy, place(copy, offset, parityOf(trip)));
  }
}

namespace {

struct HexagonDoubleBuffer
    : impl::HexagonDoubleBufferBase<HexagonDoubleBuffer> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    std::optional<Target> target = findTarget(function, targetName);
    llvm::MapVector<Operation *, SmallVector<CopyOp>> copies;
    WalkResult found = function.walk([&](CopyOp copy) -> WalkResult {
      if (!llvm::all_of(copy.getTarget().getUsers(),
                        llvm::IsaPred<CopyOp, AddressOp>))
        return copy.emitOpError("fills a buffer that leaves its kernel");
      auto loop = dyn_cast<scf::ForOp>(copy->getParentOp());
      bool canOverlap =
          loop && loop.getConstantStep() == 1 && isUnchanged(copy) &&
          isKnownEarly(copy.getFirst(), loop) &&
          isKnownEarly(copy.getCount(), loop) &&
          std::ssize(copies.lookup(loop)) < LINSTOCK_DMA_DEPTH / 2;
      copies[canOverlap ? loop : nullptr].push_back(copy);
      return WalkResult::advance();
    });
    if (!target || found.wasInterrupted())
      return signalPassFailure();
    if (copies.empty())
      return markAllAnalysesPreserved();

    Placer placer(function);
    for (auto &[loop, inside] : copies) {
      if (loop)
        placer.pipeline(cast<scf::ForOp>(loop), inside);
      else
        for (CopyOp copy : inside)
          placer.copyAndWait(copy);
    }
    if (placer.bytesNeeded() > target->scratchpadBytes) {
      function.emitOpError("needs ")
          << placer.bytesNeeded() << " bytes of VTCM, but a thread has "
          << target->scratchpadBytes;
      signalPassFailure();
    }
  }
};

} // namespace

} // namespace mlir::linstock::codegen
