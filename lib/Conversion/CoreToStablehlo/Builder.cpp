#include "Conversion/CoreToStablehlo/Builder.h"

#include "Dialect/Stablehlo/StablehloDialect.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::linstock::stablehlo {

static RankedTensorType typeOf(Value x) {
  return cast<RankedTensorType>(x.getType());
}

RankedTensorType convertType(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor;
  return RankedTensorType::get(
      {}, type.isIndex() ? IntegerType::get(type.getContext(), 64) : type);
}

RankedTensorType getType(const Sizes &sizes, Type elementType) {
  return RankedTensorType::get(decomposeMixedValues(sizes).first, elementType);
}

//===----------------------------------------------------------------------===//
// Ops and regions
//===----------------------------------------------------------------------===//

Operation *Builder::makeOp(StringRef name, TypeRange types, ValueRange operands,
                           Attributes attributes, unsigned regions) {
  OperationState state(getLoc(), ("stablehlo." + name).str(), operands, types,
                       attributes);
  while (state.regions.size() < regions)
    state.addRegion();
  return OpBuilder::create(state);
}

Value Builder::make(StringRef name, Type type, ValueRange operands,
                    Attributes attributes) {
  return makeOp(name, type, operands, attributes)->getResult(0);
}

Value Builder::apply(StringRef name, ValueRange operands) {
  return make(name, operands.back().getType(), operands);
}

void Builder::fill(Region &region, TypeRange arguments, Body body) {
  InsertionGuard guard(*this);
  Block *block = createBlock(&region, {}, arguments,
                             SmallVector<Location>(arguments.size(), getLoc()));
  makeOp("return", {}, body(block->getArguments()));
}

Values Builder::loop(ValueRange initial, function_ref<Value(ValueRange)> holds,
                     Body body) {
  Operation *op = makeOp("while", initial.getTypes(), initial, {}, 2);
  fill(op->getRegion(0), initial.getTypes(),
       [&](ValueRange state) { return Values{holds(state)}; });
  fill(op->getRegion(1), initial.getTypes(), body);
  return op->getResults();
}

NamedAttribute Builder::array(StringRef name, ArrayRef<int64_t> values) {
  return getNamedAttr(name, getDenseI64ArrayAttr(values));
}

NamedAttribute Builder::text(StringRef name, const Twine &text) {
  return getNamedAttr(name, getTextAttr(getContext(), text));
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

Value Builder::constant(TypedAttr value) {
  RankedTensorType type = convertType(value.getType());
  if (value.getType().isIndex())
    value = getI64IntegerAttr(cast<IntegerAttr>(value).getInt());
  if (!isa<ElementsAttr>(value))
    value = DenseElementsAttr::get(type, value);
  return make("constant", type, {}, getNamedAttr("value", value));
}

Value Builder::like(Value tensor, TypedAttr value) {
  return broadcast(constant(value), sizesOf(tensor));
}

Value Builder::like(Value tensor, int64_t value) {
  return like(tensor, getIntegerAttr(getElementTypeOrSelf(tensor), value));
}

Value Builder::compare(StringRef direction, Value a, Value b) {
  return make(
      "compare", typeOf(a).clone(getI1Type()), {a, b},
      text("comparison_direction", "comparison_direction " + direction));
}

Value Builder::convert(Value x, Type elementType) {
  Type type = typeOf(x).clone(elementType);
  return type == x.getType() ? x : make("convert", type, x);
}

Value Builder::asUnsigned(Value x) {
  unsigned width = typeOf(x).getElementTypeBitWidth();
  return width == 1 ? x : convert(x, getIntegerType(width, /*isSigned=*/false));
}

Value Builder::combine(arith::AtomicRMWKind kind, Value a, Value b) {
  using enum arith::AtomicRMWKind;
  switch (kind) {
  case assign:
    return b;
  case addf:
  case addi:
    return apply("add", {a, b});
  case mulf:
  case muli:
    return apply("multiply", {a, b});
  case andi:
    return apply("and", {a, b});
  case ori:
    return apply("or", {a, b});
  case xori:
    return apply("xor", {a, b});
  case maximumf:
  case maxs:
    return apply("maximum", {a, b});
  case minimumf:
  case mins:
    return apply("minimum", {a, b});
  case maxu:
  case minu:
    return convert(
        combine(kind == maxu ? maxs : mins, asUnsigned(a), asUnsigned(b)),
        getElementTypeOrSelf(a));
  case maxnumf:
  case minnumf:
    Value keepsFirst = compare(kind == maxnumf ? "GT" : "LT", a, b);
    return apply("select",
                 {apply("or", {keepsFirst, compare("NE", b, b)}), a, b});
  }
  llvm_unreachable("unknown kind");
}

void Builder::fillCombiner(Region &region, Type elementType,
                           arith::AtomicRMWKind kind) {
  Type type = convertType(elementType);
  fill(region, {type, type}, [&](ValueRange pair) {
    return Values{combine(kind, pair[0], pair[1])};
  });
}

TypedAttr Builder::identity(arith::AtomicRMWKind kind, Type elementType) {
  return arith::getIdentityValueAttr(kind, elementType, *this, getLoc());
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Value Builder::asValue(OpFoldResult size) {
  auto value = dyn_cast<Value>(size);
  return value ? value : constant(cast<TypedAttr>(cast<Attribute>(size)));
}

Values Builder::asValues(const Sizes &sizes) {
  return llvm::map_to_vector(sizes,
                             [&](OpFoldResult size) { return asValue(size); });
}

Value Builder::asVector(const Sizes &sizes) {
  if (std::optional<SmallVector<int64_t>> known = getConstantIntValues(sizes))
    return constant(getI64TensorAttr(*known));
  Values parts = asValues(sizes);
  for (Value &part : parts)
    part = reshape(part, {getIndexAttr(1)});
  return concatenate(parts, 0);
}

Sizes Builder::sizesOf(Value tensor) {
  Sizes sizes = getAsIndexOpFoldResult(getContext(), typeOf(tensor).getShape());
  for (int64_t dim : llvm::seq(typeOf(tensor).getRank()))
    if (typeOf(tensor).isDynamicDim(dim))
      sizes[dim] =
          convert(make("get_dimension_size", convertType(getI32Type()), tensor,
                       getNamedAttr("dimension", getI64IntegerAttr(dim))),
                  getI64Type());
  return sizes;
}

Value Builder::broadcast(Value x, const Sizes &sizes, ArrayRef<int64_t> dims) {
  RankedTensorType type = stablehlo::getType(sizes, getElementTypeOrSelf(x));
  NamedAttribute mapping = array("broadcast_dimensions", dims);
  if (sizes.empty())
    return x;
  return type.hasStaticShape() && typeOf(x).hasStaticShape()
             ? make("broadcast_in_dim", type, x, mapping)
             : make("dynamic_broadcast_in_dim", type, {x, asVector(sizes)},
                    mapping);
}

Value Builder::reshape(Value x, const Sizes &sizes) {
  RankedTensorType type = stablehlo::getType(sizes, getElementTypeOrSelf(x));
  return type.hasStaticShape()
             ? make("reshape", type, x)
             : make("dynamic_reshape", type, {x, asVector(sizes)});
}

Value Builder::concatenate(ValueRange parts, int64_t dim) {
  SmallVector<int64_t> shape(typeOf(parts[0]).getShape());
  for (Value part : parts.drop_front())
    shape[dim] = (SaturatedInteger::wrap(shape[dim]) +
                  SaturatedInteger::wrap(typeOf(part).getDimSize(dim)))
                     .asInteger();
  return make("concatenate", typeOf(parts[0]).clone(shape), parts,
              getNamedAttr("dimension", getI64IntegerAttr(dim)));
}

Value Builder::slice(Value x, const Sizes &offsets, const Sizes &sizes) {
  RankedTensorType type = stablehlo::getType(sizes, getElementTypeOrSelf(x));
  SmallVector<int64_t> ones(sizes.size(), 1);
  if (!type.hasStaticShape()) {
    // Once the sizes are refined, this form becomes one of the other two.
    Value starts = asVector(offsets),
          limits = apply("add", {starts, asVector(sizes)});
    return make("real_dynamic_slice", type,
                {x, starts, limits, constant(getI64TensorAttr(ones))});
  }
  if (std::optional<SmallVector<int64_t>> starts =
          getConstantIntValues(offsets)) {
    SmallVector<int64_t> limits = *starts;
    for (auto [limit, size] : llvm::zip_equal(limits, type.getShape()))
      limit += size;
    return make("slice", type, x,
                {array("start_indices", *starts),
                 array("limit_indices", limits), array("strides", ones)});
  }
  Values operands = asValues(offsets);
  operands.insert(operands.begin(), x);
  return make("dynamic_slice", type, operands,
              array("slice_sizes", type.getShape()));
}

Value Builder::reduce(Value x, arith::AtomicRMWKind kind,
                      ArrayRef<int64_t> dims) {
  RankedTensorType::Builder type(typeOf(x));
  for (int64_t dim : llvm::reverse(dims))
    type.dropDim(dim);
  Type element = getElementTypeOrSelf(x);
  Operation *op = makeOp("reduce", RankedTensorType(type),
                         {x, constant(identity(kind, element))},
                         array("dimensions", dims), 1);
  fillCombiner(op->getRegion(0), element, kind);
  return op->getResult(0);
}

} // namespace mlir::linstock::stablehlo
