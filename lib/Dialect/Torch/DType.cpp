#include "Dialect/Torch/DType.h"

namespace mlir::linstock::torch {
namespace {

struct Description {
  DType dtype;
  StringLiteral name;
  Category category;
  unsigned bitWidth;
};

constexpr std::array<Description, 17> descriptions{{
    {DType::Bool, "bool", Category::Bool, 1},
    {DType::UInt8, "uint8", Category::Integer, 8},
    {DType::UInt16, "uint16", Category::Integer, 16},
    {DType::UInt32, "uint32", Category::Integer, 32},
    {DType::UInt64, "uint64", Category::Integer, 64},
    {DType::Int8, "int8", Category::Integer, 8},
    {DType::Int16, "int16", Category::Integer, 16},
    {DType::Int32, "int32", Category::Integer, 32},
    {DType::Int64, "int64", Category::Integer, 64},
    {DType::Float8E4M3FN, "float8_e4m3fn", Category::Floating, 8},
    {DType::Float8E5M2, "float8_e5m2", Category::Floating, 8},
    {DType::Float16, "float16", Category::Floating, 16},
    {DType::BFloat16, "bfloat16", Category::Floating, 16},
    {DType::Float32, "float32", Category::Floating, 32},
    {DType::Float64, "float64", Category::Floating, 64},
    {DType::Complex64, "complex64", Category::Complex, 64},
    {DType::Complex128, "complex128", Category::Complex, 128},
}};

const Description &describe(DType dtype) {
  return *std::ranges::find(descriptions, dtype, &Description::dtype);
}

} // namespace

Category getCategory(DType dtype) { return describe(dtype).category; }
unsigned getBitWidth(DType dtype) { return describe(dtype).bitWidth; }
StringRef getName(DType dtype) { return describe(dtype).name; }

Type getSignlessType(MLIRContext *context, DType dtype) {
  switch (dtype) {
  case DType::Float8E4M3FN:
    return Float8E4M3FNType::get(context);
  case DType::Float8E5M2:
    return Float8E5M2Type::get(context);
  case DType::Float16:
    return Float16Type::get(context);
  case DType::BFloat16:
    return BFloat16Type::get(context);
  case DType::Float32:
    return Float32Type::get(context);
  case DType::Float64:
    return Float64Type::get(context);
  case DType::Complex64:
  case DType::Complex128:
    return ComplexType::get(getSignlessType(context, getRealType(dtype)));
  default:
    return IntegerType::get(context, getBitWidth(dtype));
  }
}

Type getTorchType(MLIRContext *context, DType dtype) {
  if (getCategory(dtype) != Category::Integer)
    return getSignlessType(context, dtype);
  return IntegerType::get(context, getBitWidth(dtype),
                          isUnsigned(dtype) ? IntegerType::Unsigned
                                            : IntegerType::Signed);
}

std::optional<DType> dtypeFromType(Type torchType) {
  for (const Description &known : descriptions)
    if (torchType &&
        torchType == getTorchType(torchType.getContext(), known.dtype))
      return known.dtype;
  return std::nullopt;
}

std::optional<DType> dtypeFromNumber(int64_t number) {
  for (const Description &known : descriptions)
    if (number == static_cast<int64_t>(known.dtype))
      return known.dtype;
  return std::nullopt;
}

DType getRealType(DType dtype) {
  if (!isComplex(dtype))
    return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

DType promoteTypes(DType a, DType b) {
  if (isComplex(a) || isComplex(b))
    return promoteTypes(getRealType(a), getRealType(b)) == DType::Float64
               ? DType::Complex128
               : DType::Complex64;
  auto rank = [](DType d) { return std::pair(getCategory(d), getBitWidth(d)); };
  auto [lower, higher] =
      std::minmax(a, b, [&](DType x, DType y) { return rank(x) < rank(y); });
  // Neither of float16 and bfloat16 holds the other.
  if (isFloating(lower) && a != b && rank(a) == rank(b))
    return DType::Float32;
  // Nor does an unsigned type hold a signed one.
  bool needsSign = getCategory(higher) == Category::Integer &&
                   isUnsigned(a) != isUnsigned(b) &&
                   (isUnsigned(higher) || rank(a) == rank(b));
  if (!needsSign)
    return higher;
  unsigned bits = getBitWidth(higher);
  return bits == 8 ? DType::Int16 : bits == 16 ? DType::Int32 : DType::Int64;
}

DType getComputeType(DType dtype) {
  return isFloating(dtype) ? promoteTypes(dtype, DType::Float32) : dtype;
}

} // namespace mlir::linstock::torch
