// A loop that only inserts elements, as a scatter or a scan does, is one nest.
// All other control flow is left to the entry function, and cuts the program
// into sections. What a region yields passes through variables, whose sizes may
// differ each time that they are written.

#include "Codegen/Nest/Tracer.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

namespace mlir::linstock::codegen {

using enum Section::Kind;

//===----------------------------------------------------------------------===//
// Variables
//===----------------------------------------------------------------------===//

SmallVector<Tracer::Variable> Tracer::declare(size_t count) {
  SmallVector<Variable> variables(count);
  for (Variable &variable : variables)
    variable = {program.blocks++, program.blocks++};
  return variables;
}

Buffer *Tracer::view(unsigned block, Type elementType, ArrayRef<SymInt> shape) {
  Buffer *buffer = program.addBuffer(elementType, shape);
  buffer->home = Buffer::Home::Variable;
  buffer->position = block;
  buffer->makeRowMajor();
  return buffer;
}

void Tracer::write(ArrayRef<Variable> variables, ValueRange values) {
  for (auto [variable, value] : llvm::zip_equal(variables, values)) {
    if (reader.hasFailed())
      return;
    Nest scalars(value.getLoc());
    if (auto type = dyn_cast<RankedTensorType>(value.getType())) {
      Indices shape = reader.shape(value);
      reader.copy(value, view(variable.elements, type.getElementType(), shape));
      Type index = IndexType::get(type.getContext());
      Buffer *sizes = view(variable.sizes, index, SymInt(type.getRank()));
      for (int64_t dim : llvm::seq(type.getRank()))
        if (type.isDynamicDim(dim))
          scalars.stores.push_back(
              {{sizes, {dim}}, makeIndex(shape[dim], index)});
    } else {
      Expr scalar = reader.scalar(value);
      scalars.stores.push_back(
          {{view(variable.elements, scalar->type, {}), {}}, scalar});
    }
    reader.nests().push_back(std::move(scalars));
  }
}

void Tracer::read(ArrayRef<Variable> variables, ValueRange values) {
  SmallVector<Value> indices;
  for (auto [variable, value] : llvm::zip_equal(variables, values)) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (!type) {
      reader.bind(value,
                  makeLoad({view(variable.elements, value.getType(), {}), {}}));
      if (value.getType().isIndex())
        indices.push_back(value);
      continue;
    }
    Buffer *sizes = view(variable.sizes, IndexType::get(type.getContext()),
                         SymInt(type.getRank()));
    Indices shape;
    for (int64_t dim : llvm::seq(type.getRank()))
      shape.push_back(type.isDynamicDim(dim)
                          ? reader.declareSize(makeLoad({sizes, {dim}}))
                          : type.getDimSize(dim));
    reader.bind(value, view(variable.elements, type.getElementType(), shape));
  }
  for (Value index : indices)
    reader.size(index);
}

//===----------------------------------------------------------------------===//
// Regions
//===----------------------------------------------------------------------===//

void Tracer::traceArms(scf::IfOp op, function_ref<void(Block &)> traceArm) {
  auto traceRegion = [&](Region &arm) {
    for (Block &block : arm)
      reader.inRegion([&] { traceArm(block); });
  };
  reader.startSection(op.getLoc(), If, reader.scalar(op.getCondition()));
  traceRegion(op.getThenRegion());
  reader.startSection(op.getLoc(), Else);
  traceRegion(op.getElseRegion());
  reader.startSection(op.getLoc(), End);
}

void Tracer::trace(scf::IfOp op) {
  SmallVector<Variable> results = declare(op.getNumResults());
  traceArms(op, [&](Block &arm) {
    traceBlock(arm);
    write(results, arm.getTerminator()->getOperands());
  });
  if (!reader.hasFailed())
    read(results, op.getResults());
}

scf::IfOp Tracer::sinkIntoLastBranch(Block &block) {
  auto computesNothing = [](Operation *op) {
    return Reader::isView(op) || isa<tensor::DimOp, arith::ConstantIndexOp>(op);
  };
  Operation *end = block.getTerminator(), *last = end->getPrevNode();
  while (last && computesNothing(last))
    last = last->getPrevNode();
  auto branch = dyn_cast_or_null<scf::IfOp>(last);
  if (!branch || !branch.elseBlock())
    return nullptr;

  IRRewriter rewriter(branch);
  auto whole = scf::IfOp::create(
      rewriter, branch.getLoc(), end->getOperandTypes(), branch.getCondition(),
      /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [from, to] :
       llvm::zip_equal(branch->getRegions(), whole->getRegions())) {
    to.takeBody(from);
    Operation *yield = to.front().getTerminator();
    IRMapping mapping;
    mapping.map(branch.getResults(), yield->getOperands());
    rewriter.setInsertionPoint(yield);
    for (Operation *op = branch->getNextNode(); op != end;
         op = op->getNextNode())
      rewriter.clone(*op, mapping);
    yield->setOperands(
        llvm::map_to_vector(end->getOperands(), [&](Value value) {
          return mapping.lookupOrDefault(value);
        }));
  }
  end->setOperands(whole.getResults());
  while (end->getPrevNode() != whole)
    end->getPrevNode()->erase();
  return whole;
}

/// Each region writes the variables that the other reads, so neither writes
/// over a value that it still needs.
void Tracer::trace(scf::WhileOp op) {
  SmallVector<Variable> before = declare(op.getInits().size());
  SmallVector<Variable> after = declare(op.getNumResults());
  write(before, op.getInits());
  auto traceRegion = [&](Block &block, ArrayRef<Variable> arguments) {
    if (!reader.hasFailed())
      read(arguments, block.getArguments());
    traceBlock(block);
  };
  reader.startSection(op.getLoc(), Loop);
  reader.inRegion([&] {
    traceRegion(*op.getBeforeBody(), before);
    write(after, op.getConditionOp().getArgs());
    if (!reader.hasFailed())
      reader.startSection(op.getLoc(), While,
                          reader.scalar(op.getConditionOp().getCondition()));
  });
  reader.inRegion([&] {
    traceRegion(*op.getAfterBody(), after);
    write(before, op.getYieldOp().getOperands());
  });
  reader.startSection(op.getLoc(), End);
  if (!reader.hasFailed())
    read(after, op.getResults());
}

/// Replaces `loop` by one that carries its counter. It no longer carries the
/// results that are `dropped`.
static scf::WhileOp convertToWhile(scf::ForOp loop,
                                   const llvm::BitVector &dropped) {
  IRRewriter rewriter(loop);
  SmallVector<Value> inits{loop.getLowerBound()};
  llvm::append_range(inits, loop.getInitArgs());
  auto test = [&](OpBuilder &builder, Location loc, ValueRange arguments) {
    Value more =
        arith::CmpIOp::create(builder, loc,
                              loop.getUnsignedCmp() ? arith::CmpIPredicate::ult
                                                    : arith::CmpIPredicate::slt,
                              arguments.front(), loop.getUpperBound());
    scf::ConditionOp::create(builder, loc, more, arguments);
  };
  auto result =
      scf::WhileOp::create(rewriter, loop.getLoc(),
                           ValueRange(inits).getTypes(), inits, test, nullptr);
  Operation *yield = loop.getBody()->getTerminator();
  rewriter.setInsertionPoint(yield);
  Value next = arith::AddIOp::create(rewriter, loop.getLoc(),
                                     loop.getInductionVar(), loop.getStep());
  yield->insertOperands(0, next);
  result.getAfter().takeBody(loop.getRegion());
  unsigned kept = 0;
  for (OpResult old : loop.getResults())
    if (!dropped.test(old.getResultNumber()))
      old.replaceAllUsesWith(result.getResult(++kept));
  loop.erase();
  return result;
}

//===----------------------------------------------------------------------===//
// Loops that insert elements
//===----------------------------------------------------------------------===//

/// The loops of a perfect nest of fixed extents that carries one tensor, and
/// inserts one element of it at each step. Empty if `outer` is anything else.
static SmallVector<scf::ForOp> matchInsertions(scf::ForOp outer) {
  auto isFixed = [&](Value bound) {
    return outer.isDefinedOutsideOfLoop(bound) ||
           matchPattern(bound, m_Constant());
  };
  SmallVector<scf::ForOp> loops;
  for (scf::ForOp loop = outer; loop && loop.getNumResults() == 1;) {
    Value carried = loop.getRegionIterArg(0);
    Operation *last = loop.getYieldedValues().front().getDefiningOp();
    auto isLastOrScalar = [&](Operation &op) {
      return &op == last ||
             (isMemoryEffectFree(&op) && !op.getNumRegions() &&
              llvm::none_of(op.getResultTypes(), llvm::IsaPred<ShapedType>));
    };
    if (loop.getUnsignedCmp() ||
        !llvm::all_of(
            loop->getOperands().take_front(loop.getNumControlOperands()),
            isFixed) ||
        !llvm::all_of(loop.getBody()->without_terminator(), isLastOrScalar))
      break;
    loops.push_back(loop);
    if (auto insert = dyn_cast_or_null<tensor::InsertOp>(last);
        insert && insert.getDest() == carried)
      return loops;
    loop = dyn_cast_or_null<scf::ForOp>(last);
    // What an inner loop reads of the outer one's tensor would be out of date.
    if (loop &&
        (loop.getInitArgs() != ValueRange(carried) || !carried.hasOneUse()))
      break;
  }
  return {};
}

tensor::InsertSliceOp Tracer::matchFilling(scf::ForOp loop, unsigned position) {
  auto insert = loop.getBody()
                    ->getTerminator()
                    ->getOperand(position)
                    .getDefiningOp<tensor::InsertSliceOp>();
  if (!insert || !insert->hasOneUse() || insert->getParentOp() != loop)
    return nullptr;
  auto isFixed = [&](Value size) { return loop.isDefinedOutsideOfLoop(size); };
  auto isWhole = [&](tensor::ExtractSliceOp slice) {
    return slice && slice.hasZeroOffset() && slice.hasUnitStride() &&
           slice.getDroppedDims().none() &&
           llvm::all_of(slice.getSizes(), isFixed) &&
           reader.sizes(slice.getMixedSizes()) ==
               reader.shape(loop.getInitArgs()[position]);
  };
  Value source = insert.getDest();
  while (source.hasOneUse() &&
         isWhole(source.getDefiningOp<tensor::ExtractSliceOp>()))
    source = source.getDefiningOp()->getOperand(0);
  return source == loop.getRegionIterArg(position) && source.hasOneUse()
             ? insert
             : nullptr;
}

llvm::BitVector Tracer::fillInPlace(scf::ForOp loop) {
  IRRewriter rewriter(loop);
  llvm::BitVector isFilled(loop.getNumResults());
  for (unsigned position : llvm::reverse(llvm::seq(loop.getNumResults()))) {
    tensor::InsertSliceOp insert = matchFilling(loop, position);
    if (!insert)
      continue;
    // Inserting a tensor into itself gives a buffer that nothing else reads.
    Value init = loop.getInitArgs()[position];
    auto sizes = tensor::getMixedSizes(rewriter, loop.getLoc(), init);
    SmallVector<OpFoldResult> zeros(sizes.size(), rewriter.getIndexAttr(0)),
        ones(sizes.size(), rewriter.getIndexAttr(1));
    auto whole = tensor::InsertSliceOp::create(rewriter, loop.getLoc(), init,
                                               init, zeros, sizes, ones);
    reader.bind(whole, reader.duplicate(init));
    insert.getDestMutable().set(whole);
    insert->setDiscardableAttr(kInPlaceAttrName, rewriter.getUnitAttr());
    loop.getResult(position).replaceAllUsesWith(whole);
    loop.getRegionIterArg(position).replaceAllUsesWith(whole);
    loop.getBody()->eraseArgument(position + 1);
    loop.getBody()->getTerminator()->eraseOperand(position);
    loop.getInitArgsMutable().erase(position);
    isFilled.set(position);
  }
  return isFilled;
}

void Tracer::trace(scf::ForOp op) {
  SmallVector<scf::ForOp> loops = matchInsertions(op);
  if (!loops.empty())
    return traceInsertions(loops);
  llvm::BitVector isFilled = fillInPlace(op);
  trace(convertToWhile(op, isFilled));
}

void Tracer::traceInsertions(ArrayRef<scf::ForOp> loops) {
  scf::ForOp outer = loops.front(), inner = loops.back();
  Buffer *buffer = reader.duplicate(outer.getInitArgs().front());
  reader.bind(outer.getResult(0), buffer);
  reader.bind(inner.getRegionIterArg(0), buffer);

  Nest nest(outer.getLoc());
  nest.overwrites = true;
  for (scf::ForOp loop : loops) {
    SymInt first = reader.size(loop.getLowerBound());
    SymInt step = reader.size(loop.getStep());
    SymInt trips = (reader.size(loop.getUpperBound()) - first).ceilDiv(step);
    Value counter = loop.getInductionVar();
    reader.bind(
        counter,
        makeIndex(first + nest.addSerialLoop(SymInt::max(trips, 0)) * step,
                  counter.getType()));
  }
  auto insert =
      inner.getYieldedValues().front().getDefiningOp<tensor::InsertOp>();
  nest.stores.push_back({reader.access(buffer, insert.getIndices()),
                         reader.scalar(insert.getScalar()), true});

  // Steps of a loop that is all of one index can't meet, so they are parallel.
  for (const SymInt &counter : Indices(nest.serial)) {
    bool parallel = false;
    for (size_t dim : llvm::seq(buffer->shape.size())) {
      bool always = true;
      nest.forEachAccess([&](const Access &at) {
        always &=
            at.buffer != buffer || (at.indices[dim] == counter &&
                                    (!at.isIndirect() || !at.computed[dim]));
      });
      parallel |= always;
    }
    if (parallel) {
      llvm::erase(nest.serial, counter);
      nest.loops.push_back(counter);
    }
  }
  reader.nests().push_back(std::move(nest));
}

} // namespace mlir::linstock::codegen
