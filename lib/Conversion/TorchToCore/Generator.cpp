#include "Conversion/TorchToCore/Generator.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

#include <numbers>

namespace mlir::linstock::torch {

/// Marks what stands for a draw's key until `bindSeed`.
constexpr StringLiteral keyAttrName = "linstock.key";

using Words = std::array<Tensor, 2>;

static Words split(const Tensor &wide) {
  return {convert(wide, DType::Int32),
          convert(apply<arith::ShRUIOp>(wide, 32), DType::Int32)};
}

/// Salmon et al.'s Threefry-2x32, with its usual 20 rounds.
static Words encipher(const Words &block, const Words &key) {
  constexpr std::array rotations{13, 15, 26, 6, 17, 29, 16, 24};
  std::array keys{key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  Tensor a = block[0] + keys[0], b = block[1] + keys[1];
  for (int round : llvm::seq(20)) {
    int bits = rotations[round % rotations.size()];
    a = a + b;
    b = (apply<arith::ShLIOp>(b, bits) | apply<arith::ShRUIOp>(b, 32 - bits)) ^
        a;
    if (round % 4 == 3) {
      int injection = round / 4 + 1;
      a = a + keys[injection % 3];
      b = b + keys[(injection + 1) % 3] + injection;
    }
  }
  return {a, b};
}

static Words drawWords(Emitter &emitter, const Shape &shape) {
  auto key = emitter.create<UnrealizedConversionCastOp>(
      Type(emitter.getType(DType::Int64, {})), ValueRange());
  key->setDiscardableAttr(keyAttrName, UnitAttr::get(emitter.getContext()));
  SymInt count = SymInt::product(shape);
  Words position = split(reshape(iota(emitter, count), shape));
  if (SymInt(UINT32_MAX).isAtLeast(count))
    position[1] = constant(emitter, DType::Int32, 0.0);
  return encipher(position,
                  split({&emitter, key.getResult(0), DType::Int64, {}}));
}

Tensor drawBits(Emitter &emitter, const Shape &shape, DType dtype) {
  auto [low, high] = drawWords(emitter, shape);
  if (dtype == DType::Int32)
    return low;
  return apply<arith::ShLIOp>(convert(high, dtype), 32) |
         (convert(low, dtype) & UINT32_MAX);
}

/// The top bits of `bits`, as many as `dtype` holds, after the binary point.
static Tensor toFraction(const Tensor &bits, DType dtype) {
  if (!isFloating(dtype))
    refuse("it needs a floating-point dtype");
  unsigned digits =
      cast<mlir::FloatType>(getSignlessType(bits.emitter->getContext(), dtype))
          .getFPMantissaWidth();
  Tensor top = apply<arith::ShRUIOp>(bits, getBitWidth(bits.dtype) - digits);
  return convert(top, getComputeType(dtype)) * (1 / std::exp2(digits));
}

Tensor drawUniform(Emitter &emitter, const Shape &shape, DType dtype) {
  DType word = dtype == DType::Float64 ? DType::Int64 : DType::Int32;
  return toFraction(drawBits(emitter, shape, word), dtype);
}

static Tensor toExponential(const Tensor &uniform) {
  double halfStep = uniform.dtype == DType::Float64 ? 0x1p-54 : 0x1p-25;
  return -apply<math::LogOp>(maximum(uniform, halfStep));
}

Tensor drawExponential(Emitter &emitter, const Shape &shape, DType dtype) {
  return toExponential(drawUniform(emitter, shape, getComputeType(dtype)));
}

/// The Box-Muller transform.
Tensor drawNormal(Emitter &emitter, const Shape &shape, DType dtype) {
  dtype = getComputeType(dtype);
  auto [radial, angular] = dtype == DType::Float64
                               ? Words{drawBits(emitter, shape, DType::Int64),
                                       drawBits(emitter, shape, DType::Int64)}
                               : drawWords(emitter, shape);
  return apply<math::SqrtOp>(2 * toExponential(toFraction(radial, dtype))) *
         apply<math::CosOp>(2 * std::numbers::pi * toFraction(angular, dtype));
}

//===----------------------------------------------------------------------===//
// Keys
//===----------------------------------------------------------------------===//

static Value findOrAddSeed(func::FuncOp function, Type type) {
  Builder builder(function);
  NamedAttribute role("linstock.role", builder.getStringAttr("seed"));
  unsigned count = function.getNumArguments();
  if (count &&
      function.getArgAttr(count - 1, role.getName()) == role.getValue())
    return function.getArgument(count - 1);
  DictionaryAttr attributes = builder.getDictionaryAttr(
      {role,
       {"linstock.name", role.getValue()},
       {"linstock.dtype", builder.getStringAttr(getName(DType::Int64))}});
  (void)function.insertArgument(count, type, attributes, function.getLoc());
  return function.getArgument(count);
}

LogicalResult bindSeed(func::FuncOp function) {
  // Multiples of 2^64 over the golden ratio lie far apart, so seeds that are
  // close share no key.
  constexpr uint64_t spacing = 0x9E3779B97F4A7C15;
  uint64_t offset = 0;
  WalkResult result = function.walk([&](UnrealizedConversionCastOp key) {
    if (!key->hasAttr(keyAttrName))
      return WalkResult::advance();
    auto type = cast<ShapedType>(key.getType(0));
    Value seed = findOrAddSeed(function, type);
    if (seed.getType() != type)
      return WalkResult(
          emitError(function.getLoc(), "the seed must be a 0-d int64 tensor"));
    if (key->getParentOfType<LoopLikeOpInterface>())
      return WalkResult(emitError(
          key.getLoc(), "cannot compile a loop that draws random numbers"));
    ImplicitLocOpBuilder builder(key.getLoc(), key);
    Value step = arith::ConstantOp::create(
        builder, DenseElementsAttr::get(type, APInt(64, offset)));
    offset += spacing;
    key->replaceAllUsesWith(arith::AddIOp::create(builder, seed, step));
    key.erase();
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

} // namespace mlir::linstock::torch
