#include "Dialect/Triton/TritonOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::linstock::tt {

ArrayRef<int64_t> shapeOf(Value value) {
  auto block = dyn_cast<RankedTensorType>(value.getType());
  return block ? block.getShape() : ArrayRef<int64_t>();
}

Type withElement(Type type, Type element) {
  auto block = dyn_cast<RankedTensorType>(type);
  return block ? block.clone(element) : element;
}

Type getPointeeType(Type pointers) {
  auto pointer = dyn_cast<PointerType>(getElementTypeOrSelf(pointers));
  return pointer ? withElement(pointers, pointer.getPointee()) : pointers;
}

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

static ParseResult parseWord(OpAsmParser &parser, StringAttr &word) {
  StringRef text;
  if (parser.parseKeyword(&text))
    return failure();
  word = parser.getBuilder().getStringAttr(text);
  return success();
}

static void printWord(OpAsmPrinter &printer, Operation *, StringAttr word) {
  printer << word.getValue();
}

static ParseResult parseHints(OpAsmParser &parser, NamedAttrList &attributes) {
  StringRef ignored;
  while (succeeded(parser.parseOptionalKeyword(&ignored)))
    if (parser.parseEqual() || parser.parseKeyword(&ignored))
      return failure();
  return parser.parseOptionalAttrDict(attributes);
}

static void printHints(OpAsmPrinter &printer, Operation *,
                       DictionaryAttr attributes) {
  SmallVector<StringRef> hidden{"operandSegmentSizes"};
  if (auto flag = attributes.getAs<BoolAttr>("isVolatile");
      flag && !flag.getValue())
    hidden.push_back("isVolatile");
  printer.printOptionalAttrDict(attributes.getValue(), hidden);
}

/// Triton's attributes are all hints, which are kept as text.
Attribute TTDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  return parser.getBuilder().getStringAttr(parser.getFullSymbolSpec());
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &result) {
  return function_interface_impl::parseFunctionOp(
      parser, result, /*allowVariadic=*/false,
      getFunctionTypeAttrName(result.name),
      [](Builder &builder, ArrayRef<Type> inputs, ArrayRef<Type> results, auto,
         auto &) { return builder.getFunctionType(inputs, results); },
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
}

void FuncOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

using Shape = SmallVector<int64_t>;

static LogicalResult expect(Operation *op, bool shapesAgree) {
  return shapesAgree ? success()
                     : op->emitOpError("has shapes that don't agree");
}

static SmallVector<Type> elementsOf(TypeRange types, size_t copies = 1) {
  SmallVector<Type> elements;
  for (Type type : types)
    elements.append(copies, getElementTypeOrSelf(type));
  return elements;
}

static LogicalResult verifyReturn(Operation *op) {
  Operation *parent = op->getParentOp();
  SmallVector<Type> expected;
  if (auto function = dyn_cast<FuncOp>(parent))
    expected = llvm::to_vector(function.getResultTypes());
  else if (auto map = dyn_cast<MapOp>(parent))
    expected = elementsOf(map.getResultTypes(), map.getPack());
  else
    expected = elementsOf(parent->getResultTypes());
  if (!llvm::equal(op->getOperandTypes(), expected))
    return op->emitOpError("must return (") << expected << ")";
  return success();
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FuncOp>(*this, getCalleeAttr());
  auto type =
      FunctionType::get(getContext(), getOperandTypes(), getResultTypes());
  if (!callee || callee.getFunctionType() != type)
    return emitOpError("names no function of type ") << type;
  return success();
}

LogicalResult MakeRangeOp::verify() {
  return expect(*this,
                llvm::equal(shapeOf(*this), Shape{getEndAttr().getInt() -
                                                  getStartAttr().getInt()}));
}

LogicalResult BroadcastOp::verify() {
  return expect(*this, llvm::equal(shapeOf(getSource()), shapeOf(*this),
                                   [](int64_t from, int64_t to) {
                                     return from == 1 || from == to;
                                   }));
}

static LogicalResult expectSameCount(Operation *op) {
  return expect(op, computeProduct(shapeOf(op->getOperand(0))) ==
                        computeProduct(shapeOf(op->getResult(0))));
}
LogicalResult ExpandDimsOp::verify() { return expectSameCount(*this); }
LogicalResult ReshapeOp::verify() { return expectSameCount(*this); }

LogicalResult TransOp::verify() {
  Shape order(getOrder());
  ArrayRef<int64_t> from = shapeOf(getSource());
  return expect(*this, order.size() == from.size() &&
                           isPermutationVector(order) &&
                           applyPermutation(from, order) == shapeOf(*this));
}

LogicalResult CatOp::verify() {
  ArrayRef<int64_t> half = shapeOf(getLhs());
  return expect(*this, half.size() == 1 &&
                           llvm::equal(shapeOf(*this), Shape{2 * half[0]}));
}

static LogicalResult expectPairs(Operation *op, Value half, Value pairs) {
  Shape shape(shapeOf(half));
  shape.push_back(2);
  return expect(op, shape == shapeOf(pairs));
}
LogicalResult JoinOp::verify() { return expectPairs(*this, getLhs(), *this); }
LogicalResult SplitOp::verify() {
  return expectPairs(*this, getLhs(), getSource());
}

static LogicalResult verifyRegion(Operation *op, ArrayRef<Type> arguments,
                                  ArrayRef<int64_t> shape) {
  if (!llvm::equal(op->getRegion(0).getArgumentTypes(), arguments))
    return op->emitOpError("needs a body that takes (") << arguments << ")";
  return expect(op, llvm::all_of(op->getResults(), [&](Value result) {
                  return shapeOf(result) == shape;
                }));
}

static LogicalResult verifyCombiner(Operation *op, size_t axis) {
  Shape shape(shapeOf(op->getOperand(0)));
  SmallVector<Type> elements = elementsOf(op->getOperandTypes());
  if (axis >= shape.size() || elements != elementsOf(op->getResultTypes()))
    return expect(op, false);
  if (isa<ReduceOp>(op))
    shape.erase(shape.begin() + axis);
  llvm::append_range(elements, elementsOf(op->getOperandTypes()));
  return verifyRegion(op, elements, shape);
}
LogicalResult ReduceOp::verify() { return verifyCombiner(*this, getAxis()); }
LogicalResult ScanOp::verify() { return verifyCombiner(*this, getAxis()); }

LogicalResult MapOp::verify() {
  return verifyRegion(*this, elementsOf(getOperandTypes(), getPack()),
                      shapeOf(getOperand(0)));
}

LogicalResult DotOp::verify() {
  Shape lhs(shapeOf(*this)), rhs(lhs);
  if (lhs.size() < 2 || shapeOf(getLhs()).empty())
    return expect(*this, false);
  lhs.back() = rhs.end()[-2] = shapeOf(getLhs()).back();
  return expect(*this, lhs == shapeOf(getLhs()) && rhs == shapeOf(getRhs()));
}

LogicalResult GatherOp::verify() {
  Shape shape(shapeOf(getSource()));
  if (getAxis() >= shape.size())
    return expect(*this, false);
  shape[getAxis()] = shapeOf(*this)[getAxis()];
  return expect(*this, shape == shapeOf(*this));
}

LogicalResult PrintOp::verify() {
  if (getIsSigned().size() != getValues().size())
    return emitOpError("must say of each value whether it is signed");
  return success();
}

} // namespace mlir::linstock::tt

#include "Dialect/Triton/TritonDialect.cpp.inc"
#include "Dialect/Triton/TritonGPUDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Triton/TritonTypes.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Triton/TritonOps.cpp.inc"

namespace mlir::linstock::tt {

void TTDialect::initialize() {
  addTypes<PointerType>();
  addOperations<AddPtrOp, ApproxDivOp, AssertOp, AtomicLoadOp, AtomicStoreOp,
                AtomicSwapOp, AtomicUpdateOp, BitcastOp, BroadcastOp, CallOp,
                CatOp, ClampOp, DotOp, ExpandDimsOp, ExternOp, FpToFpOp, FuncOp,
                GatherOp, HistogramOp, IntToPtrOp, JoinOp, LoadOp, MakeRangeOp,
                MapOp, MapReturnOp, MulHighOp, NumProgramsOp, PreciseDivOp,
                PreciseSqrtOp, PrintOp, ProgramIdOp, PtrToIntOp, ReduceOp,
                ReduceReturnOp, ReshapeOp, ReturnOp, ScanOp, ScanReturnOp,
                SplatOp, SplitOp, StoreOp, TransOp, UnreadableOp, UnsplatOp>();
}

void TTGDialect::initialize() { addOperations<BarrierOp>(); }

} // namespace mlir::linstock::tt
