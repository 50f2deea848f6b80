#include "Codegen/Emit/ProgramEmitter.h"

#include "Codegen/Emit/ArenaPlan.h"
#include "Codegen/Emit/ExprEmitter.h"
#include "Codegen/Emit/KernelEmitter.h"
#include "Dialect/Tile/TileOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

#include <set>

namespace mlir::linstock::codegen {
namespace {

class ProgramEmitter {
public:
  ProgramEmitter(ModuleOp module, const Program &program, const Target &target)
      : module(module), builder(OpBuilder::atBlockEnd(module.getBody())),
        program(program), target(target) {}

  void placeWeights(ArrayRef<Kernel> kernels);
  void emitPrepare(ArrayRef<Kernel> kernels);
  void emitRun(ArrayRef<Kernel> kernels);

private:
  void bindWeights(FunctionEmitter &entry);
  void emitLaunches(FunctionEmitter &entry, ArrayRef<Kernel> kernels);

  ModuleOp module;
  OpBuilder builder;
  const Program &program;
  const Target &target;
  llvm::MapVector<const Buffer *, int64_t> weightOffsets;
  unsigned kernelCount = 0;
};

} // namespace

/// What the kernel mostly does, for profiles and assembly listings.
static StringRef describe(const Kernel &kernel) {
  auto any = [&](auto test) { return llvm::any_of(kernel.nests, test); };
  if (any([](const Nest &nest) { return nest.enabledBy != nullptr; }))
    return "not_finite";
  if (any([](const Nest &nest) { return nest.schedule.panels; }))
    return kernel.nests.size() > 1 ? "fused_contraction" : "contraction";
  if (any([](const Nest &nest) { return nest.overwrites; }))
    return "update";
  if (any([](const Nest &nest) { return !nest.isElementwise(); }))
    return kernel.nests.size() > 1 ? "fused_reduction" : "reduction";
  return "elementwise";
}

/// The floating-point operations that the kernel asks for.
static SymInt countFlops(const Kernel &kernel) {
  SymInt total;
  for (const Nest &nest : kernel.nests) {
    int64_t count = 0;
    auto visit = [&](const Node &node) {
      count += node.kind == Node::Kind::Apply && !node.constant();
    };
    Walker walker(visit);
    for (const Accumulator &accumulator : nest.accumulators)
      walker(accumulator.next);
    SymInt perPoint = nest.steps() * std::exchange(count, 0);
    for (const Store &store : nest.stores)
      walker(store.value);
    total += nest.points() * (perPoint + count);
  }
  return total;
}

/// The bytes that the kernel has to read or write at least once.
static SymInt countBytes(const Kernel &kernel) {
  llvm::MapVector<const Buffer *, SymInt> touched;
  for (const Nest &nest : kernel.nests)
    nest.forEachAccess([&](const Access &access) {
      if (access.buffer->home != Buffer::Home::Scratch)
        touched[access.buffer] += nest.points() * nest.steps();
    });
  SymInt total;
  for (const auto &[buffer, elements] : touched)
    total +=
        (elements.estimate() < buffer->size().estimate() ? elements
                                                         : buffer->size()) *
        tile::getByteWidth(buffer->elementType);
  return total;
}

/// Weights lie in the order that a call reads them, to stream from memory.
void ProgramEmitter::placeWeights(ArrayRef<Kernel> kernels) {
  int64_t bytes = 0;
  for (const Kernel &kernel : kernels)
    for (const Nest &nest : kernel.nests)
      nest.forEachAccess([&](const Access &access) {
        if (access.buffer->home == Buffer::Home::Weight &&
            weightOffsets.try_emplace(access.buffer, bytes).second)
          bytes += alignBytes(access.buffer->bytes()).constant().value();
      });
  module->setAttr(tile::kWeightBytesAttr, builder.getI64IntegerAttr(bytes));
}

void ProgramEmitter::bindWeights(FunctionEmitter &entry) {
  Value block = entry.addArgument(builder.getType<LLVM::LLVMPointerType>());
  for (auto [buffer, offset] : weightOffsets)
    entry.bind(buffer, entry.offsetPointer(block, entry.scalar(offset)));
}

/// A buffer's size could wrap around to a small one, but not as a float.
static void checkFitsInMemory(FunctionEmitter &entry, const Buffer &buffer) {
  constexpr double kMaxElements = 0x1p48;
  ImplicitLocOpBuilder &builder = entry.builder;
  FloatType real = builder.getF64Type();
  Value room =
      arith::ConstantFloatOp::create(builder, real, APFloat(kMaxElements));
  Value count = arith::ConstantFloatOp::create(builder, real, APFloat(1.0));
  for (const SymInt &size : buffer.shape) {
    Value integer = builder.createOrFold<arith::IndexCastOp>(
        builder.getI64Type(), entry.scalar(size));
    count = builder.createOrFold<arith::MulFOp>(
        count, builder.createOrFold<arith::SIToFPOp>(real, integer));
  }
  Value fits = builder.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OLE,
                                                   count, room);
  if (!matchPattern(fits, m_One()))
    tile::CheckOp::create(builder, fits, LINSTOCK_MEMORY_ERROR,
                          "a tensor of this call is too large for any memory");
}

static void emitArena(FunctionEmitter &entry, ArrayRef<Kernel> kernels) {
  SmallVector<ArenaSlot> slots = planArena(kernels);
  if (slots.empty())
    return;
  ImplicitLocOpBuilder &builder = entry.builder;
  SmallVector<Value> offsets{entry.scalar(0)};
  for (const ArenaSlot &slot : slots) {
    std::set<SymInt, SymInt::Order> sizes;
    Value largest = entry.scalar(0);
    for (const Buffer *buffer : slot) {
      SymInt bytes = alignBytes(buffer->bytes());
      if (!sizes.insert(bytes).second)
        continue;
      checkFitsInMemory(entry, *buffer);
      largest =
          builder.createOrFold<arith::MaxSIOp>(largest, entry.scalar(bytes));
    }
    offsets.push_back(
        builder.createOrFold<arith::AddIOp>(offsets.back(), largest));
  }
  Value arena = tile::AllocateOp::create(builder, offsets.back());
  for (auto [slot, offset] : llvm::zip(slots, offsets)) {
    Value pointer = entry.offsetPointer(arena, offset);
    for (const Buffer *buffer : slot)
      entry.bind(buffer, pointer);
  }
}

void ProgramEmitter::emitLaunches(FunctionEmitter &entry,
                                  ArrayRef<Kernel> kernels) {
  emitArena(entry, kernels);
  for (const Kernel &kernel : kernels) {
    std::string name = (describe(kernel) + "_" + Twine(kernelCount++)).str();
    EmittedKernel emitted = emitKernel(builder, kernel, name, target);
    entry.builder.setLoc(kernel.loc());
    OpBuilder::InsertionGuard restore(entry.builder);
    SmallVector<Value> operands;
    for (const SymInt &value : {emitted.grid, emitted.scratchBytes,
                                countFlops(kernel), countBytes(kernel)})
      operands.push_back(entry.scalar(value));
    for (const FunctionEmitter::Capture &capture : emitted.arguments) {
      const auto *buffer = std::get_if<const Buffer *>(&capture);
      operands.push_back(buffer ? entry.pointer(*buffer)
                                : entry.lookup(std::get<SymInt>(capture)));
    }
    if (const Expr &flag = kernel.nests.front().enabledBy) {
      Value value = LLVM::LoadOp::create(entry.builder, flag->type,
                                         entry.pointer(flag->access.buffer));
      Value isNaN = arith::CmpFOp::create(
          entry.builder, arith::CmpFPredicate::UNO, value, value);
      entry.builder.setInsertionPointToStart(
          scf::IfOp::create(entry.builder, isNaN).thenBlock());
    }
    tile::LaunchOp::create(
        entry.builder, TypeRange(), operands,
        builder.getNamedAttr("kernel", SymbolRefAttr::get(emitted.function)));
  }
}

void ProgramEmitter::emitPrepare(ArrayRef<Kernel> kernels) {
  FunctionEmitter entry(builder, module.getLoc(), LINSTOCK_PREPARE);
  bindWeights(entry);
  emitLaunches(entry, kernels);
  entry.finish();
  // What is left unbound are the constants that are read.
  SmallVector<Attribute> constants;
  for (const FunctionEmitter::Capture &capture : entry.getCaptures())
    constants.push_back(
        program.constants[std::get<const Buffer *>(capture)->position]);
  module->setAttr(tile::kConstantsAttr, builder.getArrayAttr(constants));
}

void ProgramEmitter::emitRun(ArrayRef<Kernel> kernels) {
  FunctionEmitter entry(builder, module.getLoc(), LINSTOCK_RUN);
  bindWeights(entry);
  for (auto [argument, shape] :
       llvm::zip_equal(program.arguments, program.argumentShapes)) {
    entry.pointer(argument);
    for (const SymInt &size : shape)
      entry.lookup(size);
  }

  ExprEmitter scalars(entry);
  for (const auto &[symbol, expr] : program.derivedSizes) {
    Value value = scalars.emit(expr);
    if (!value.getType().isIndex())
      value = arith::IndexCastOp::create(entry.builder, builder.getIndexType(),
                                         value);
    entry.bind(symbol, value);
  }
  for (const Check &check : program.preconditions)
    scalars.emit(check);
  for (const Buffer *result : program.results) {
    auto sizes = llvm::map_to_vector(
        result->shape, [&](const SymInt &size) { return entry.scalar(size); });
    entry.bind(result,
               tile::ResultOp::create(entry.builder, result->position, sizes));
  }
  // Nothing writes a buffer with no elements, and nothing is read from it.
  for (const Buffer &buffer : program.buffers)
    if (buffer.size() == 0)
      entry.bind(&buffer,
                 LLVM::ZeroOp::create(
                     entry.builder, builder.getType<LLVM::LLVMPointerType>()));
  emitLaunches(entry, kernels);
  entry.finish();
}

void emitProgram(ModuleOp module, const Program &program,
                 std::vector<Kernel> kernels, const Target &target) {
  auto perCall = std::ranges::stable_partition(
      kernels, [](const Kernel &k) { return k.nests.front().isConstant(); });
  ArrayRef<Kernel> run = ArrayRef(kernels).take_back(perCall.size());
  ProgramEmitter emitter(module, program, target);
  emitter.placeWeights(run);
  emitter.emitPrepare(ArrayRef(kernels).drop_back(run.size()));
  emitter.emitRun(run);
}

} // namespace mlir::linstock::codegen
