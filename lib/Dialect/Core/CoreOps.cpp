#include "Dialect/Core/CoreOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include "Dialect/Core/CoreDialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/Core/CoreOps.cpp.inc"

namespace mlir::linstock::core {

void CoreDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/Core/CoreOps.cpp.inc"
      >();
}

SmallVector<OpFoldResult> getResultSizes(Operation *op) {
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  return getMixedValues(type.getShape(),
                        op->getOperands().take_back(type.getNumDynamicDims()),
                        op->getContext());
}

TypedAttr getSplatValue(Value tensor) {
  if (auto broadcast = tensor.getDefiningOp<BroadcastOp>())
    return getSplatValue(broadcast.getInput());
  SplatElementsAttr splat;
  if (!matchPattern(tensor, m_Constant(&splat)))
    return {};
  return splat.getSplatValue<TypedAttr>();
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

static ArrayRef<int64_t> shapeOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType()).getShape();
}

static size_t rankOf(Value tensor) { return shapeOf(tensor).size(); }

static LogicalResult need(Operation *op, bool holds, const Twine &what) {
  return holds ? success() : op->emitOpError("needs ") << what;
}

static LogicalResult needShape(Operation *op, ArrayRef<int64_t> expected) {
  if (succeeded(verifyCompatibleShape(shapeOf(op->getResult(0)), expected)))
    return success();
  return op->emitOpError("needs a result of type ")
         << cast<ShapedType>(op->getResult(0).getType()).clone(expected);
}

static bool areAscendingDims(ArrayRef<int64_t> dims, size_t rank) {
  return std::ranges::adjacent_find(dims, std::greater_equal()) == dims.end() &&
         llvm::all_of(dims, [&](size_t dim) { return dim < rank; });
}

static bool arePositive(ArrayRef<int64_t> values, size_t count) {
  return values.size() == count &&
         llvm::all_of(values, [](int64_t value) { return value > 0; });
}

static LogicalResult verifyBox(Operation *op, Value whole, Value box,
                               ValueRange offsets, ArrayRef<int64_t> strides) {
  size_t rank = rankOf(whole);
  return need(op,
              rankOf(box) == rank && offsets.size() == rank &&
                  arePositive(strides, rank),
              "an offset, a size and a positive stride for each dimension");
}

/// Checks that the result is `shape`, with its last sizes cut into windows.
static LogicalResult verifyWindows(Operation *op, ArrayRef<int64_t> inputShape,
                                   ArrayRef<int64_t> window,
                                   ArrayRef<int64_t> strides,
                                   ArrayRef<int64_t> dilations) {
  SmallVector<int64_t> shape(inputShape);
  size_t count = window.size();
  if (count > shape.size() || !arePositive(window, count) ||
      !arePositive(strides, count) || !arePositive(dilations, count))
    return op->emitOpError(
        "needs a positive size, stride and dilation for each window dimension");
  for (auto [size, extent, stride, dilation] :
       llvm::zip(MutableArrayRef(shape).take_back(count), window, strides,
                 dilations)) {
    int64_t reach = 0;
    if (llvm::MulOverflow(dilation, extent - 1, reach))
      return op->emitOpError("needs a window whose span fits in 64 bits");
    if (ShapedType::isStatic(size))
      size = std::max<int64_t>(
          llvm::divideFloorSigned(size - reach - 1, stride) + 1, 0);
  }
  return needShape(op, shape);
}

static LogicalResult verifyKind(Operation *op, arith::AtomicRMWKind kind) {
  using enum arith::AtomicRMWKind;
  bool known =
      isa<FloatType>(getElementTypeOrSelf(op->getResult(0)))
          ? llvm::is_contained({addf, mulf, maximumf, minimumf}, kind)
          : llvm::is_contained({addi, muli, maxs, mins, maxu, minu}, kind);
  return need(op, known, "a sum, product, maximum or minimum of its elements");
}

LogicalResult IotaOp::verify() {
  return need(
      *this, getType().getRank() == 1 && getType().getElementType().isInteger(),
      "to make a vector of integers");
}

LogicalResult BroadcastOp::verify() {
  SmallVector<int64_t> shape(getType().getShape());
  if (getDims().size() != rankOf(getInput()) ||
      !areAscendingDims(getDims(), shape.size()))
    return emitOpError("needs an ascending dimension for each of the input's");
  for (auto [dim, size] : llvm::zip(getDims(), shapeOf(getInput())))
    if (size != 1)
      shape[dim] = size;
  return needShape(*this, shape);
}

LogicalResult ReshapeOp::verify() {
  RankedTensorType from = getInput().getType(), to = getType();
  return need(*this,
              !from.hasStaticShape() || !to.hasStaticShape() ||
                  from.getNumElements() == to.getNumElements(),
              "to keep the number of elements");
}

LogicalResult TransposeOp::verify() {
  if (getPermutation().size() != rankOf(getInput()) ||
      !isPermutationVector(getPermutation()))
    return emitOpError("needs a permutation of the input's dimensions");
  return needShape(*this,
                   applyPermutation(shapeOf(getInput()), getPermutation()));
}

LogicalResult SliceOp::verify() {
  return verifyBox(*this, getInput(), getResult(), getOffsets(), getStrides());
}

LogicalResult UpdateSliceOp::verify() {
  if (failed(needShape(*this, shapeOf(getInput()))))
    return failure();
  return verifyBox(*this, getInput(), getUpdate(), getOffsets(), getStrides());
}

LogicalResult PadOp::verify() {
  if (getValue().getType() != getType().getElementType())
    return emitOpError("needs a value of the element type");
  return need(*this,
              llvm::all_equal({rankOf(getInput()), rankOf(getResult()),
                               getLow().size(), getHigh().size()}),
              "a low and a high amount for each dimension");
}

LogicalResult ConcatOp::verify() {
  if (getInputs().empty() || getDim() >= rankOf(getResult()))
    return emitOpError("needs inputs, and a dimension that they have");
  SmallVector<int64_t> shape(getType().getShape());
  shape[getDim()] = ShapedType::kDynamic;
  auto fits = [&](Value input) {
    return getElementTypeOrSelf(input) == getType().getElementType() &&
           succeeded(verifyCompatibleShape(shapeOf(input), shape));
  };
  if (!llvm::all_of(getInputs(), fits))
    return emitOpError(
        "needs inputs that differ only in the size that is joined");
  auto total = SaturatedInteger::wrap(0);
  for (Value input : getInputs())
    total = total + SaturatedInteger::wrap(shapeOf(input)[getDim()]);
  shape = llvm::to_vector(getType().getShape());
  shape[getDim()] = total.asInteger();
  return needShape(*this, shape);
}

/// The shape of the part of the input that a gather or a scatter indexes.
template <typename Op>
static FailureOr<SmallVector<int64_t>> getIndexedShape(Op op) {
  ArrayRef<int64_t> input = shapeOf(op.getInput());
  OperandRange indices = op.getIndices();
  if (indices.empty() || op.getDim() > input.size() ||
      indices.size() > input.size() - op.getDim() ||
      !llvm::all_equal(indices.getTypes()))
    return op.emitOpError(
        "needs indices of one type, into the input's dimensions");
  SmallVector<int64_t> shape(input.take_front(op.getDim()));
  llvm::append_range(shape, shapeOf(indices[0]));
  llvm::append_range(shape, input.drop_front(op.getDim() + indices.size()));
  return shape;
}

LogicalResult GatherOp::verify() {
  FailureOr<SmallVector<int64_t>> shape = getIndexedShape(*this);
  return failed(shape) ? failure() : needShape(*this, *shape);
}

LogicalResult ScatterOp::verify() {
  FailureOr<SmallVector<int64_t>> shape = getIndexedShape(*this);
  if (failed(shape) || failed(needShape(*this, shapeOf(getInput()))))
    return failure();
  if (failed(verifyCompatibleShape(shapeOf(getUpdate()), *shape)))
    return emitOpError("needs an update of the shape that is indexed");
  if (getKind() == arith::AtomicRMWKind::assign)
    return success();
  return verifyKind(*this, getKind());
}

LogicalResult ReduceOp::verify() {
  if (!areAscendingDims(getDims(), rankOf(getInput())))
    return emitOpError("needs ascending dimensions of the input");
  SmallVector<int64_t> shape(shapeOf(getInput()));
  for (int64_t dim : llvm::reverse(getDims()))
    shape.erase(shape.begin() + dim);
  return failure(failed(verifyKind(*this, getKind())) ||
                 failed(needShape(*this, shape)));
}

LogicalResult ScanOp::verify() {
  if (getDim() >= rankOf(getInput()))
    return emitOpError("needs a dimension of the input");
  return failure(failed(verifyKind(*this, getKind())) ||
                 failed(needShape(*this, shapeOf(getInput()))));
}

LogicalResult ReduceWindowOp::verify() {
  if (failed(verifyKind(*this, getKind())))
    return failure();
  return verifyWindows(*this, llvm::to_vector(shapeOf(getInput())), getWindow(),
                       getStrides(), getDilations());
}

LogicalResult ContractOp::verify() {
  ArrayRef<int64_t> lhs = getLhsAxes(), rhs = getRhsAxes();
  if (lhs.size() != rankOf(getLhs()) || rhs.size() != rankOf(getRhs()))
    return emitOpError("needs an axis for each dimension of each operand");
  size_t named = 0;
  SmallVector<int64_t> shape;
  for (int64_t axis = 0; named < lhs.size() + rhs.size(); ++axis) {
    SmallVector<int64_t> sizes;
    for (auto [axes, operand] : {std::pair(lhs, getLhs()), {rhs, getRhs()}})
      if (const auto *at = llvm::find(axes, axis); at != axes.end())
        sizes.push_back(shapeOf(operand)[at - axes.begin()]);
    bool isSummed = axis >= getType().getRank();
    if (sizes.size() < (isSummed ? 2 : 1) ||
        failed(verifyCompatibleDims(sizes)))
      return emitOpError("needs axis ")
             << axis << " once, and with one size, in "
             << (isSummed ? "both operands" : "an operand");
    if (!isSummed)
      shape.push_back(sizes[0]);
    named += sizes.size();
  }
  return needShape(*this, shape);
}

LogicalResult ConvolutionOp::verify() {
  SmallVector<int64_t> shape(shapeOf(getLhs()));
  ArrayRef<int64_t> filter = shapeOf(getRhs());
  int64_t groups = getGroupsAttr().getInt();
  if (filter.size() < 3 || filter.size() != shape.size() ||
      !getRhs().getType().hasStaticShape())
    return emitOpError("needs a static filter of the input's rank, 3 or more");
  if (groups < 1 || filter[0] % groups != 0 || shape[1] != filter[1] * groups)
    return emitOpError("needs channels that divide into its groups");
  shape[1] = filter[0];
  return verifyWindows(*this, shape, filter.drop_front(2), getStrides(),
                       getDilations());
}

} // namespace mlir::linstock::core
