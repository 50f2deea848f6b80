#ifndef LINSTOCK_DIALECT_TORCH_DTYPE_H
#define LINSTOCK_DIALECT_TORCH_DTYPE_H

#include "mlir/IR/BuiltinTypes.h"

#include <optional>

namespace mlir::linstock::torch {

/// The dtypes that Linstock computes with, under PyTorch's numbers for them.
enum class DType : uint8_t {
  UInt8 = 0,
  Int8 = 1,
  Int16 = 2,
  Int32 = 3,
  Int64 = 4,
  Float16 = 5,
  Float32 = 6,
  Float64 = 7,
  Complex64 = 9,
  Complex128 = 10,
  Bool = 11,
  BFloat16 = 15,
  Float8E5M2 = 23,
  Float8E4M3FN = 24,
  UInt16 = 27,
  UInt32 = 28,
  UInt64 = 29,
};

/// In the order that type promotion ranks them.
enum class Category : uint8_t { Bool, Integer, Floating, Complex };

Category getCategory(DType dtype);
unsigned getBitWidth(DType dtype);
/// PyTorch's name, such as "float32".
StringRef getName(DType dtype);

inline bool isFloating(DType dtype) {
  return getCategory(dtype) == Category::Floating;
}
inline bool isComplex(DType dtype) {
  return getCategory(dtype) == Category::Complex;
}
/// Real or complex, in single or double precision.
inline bool hasFullPrecision(DType dtype) {
  return getCategory(dtype) >= Category::Floating && getBitWidth(dtype) >= 32;
}
inline bool isUnsigned(DType dtype) {
  using enum DType;
  return llvm::is_contained({Bool, UInt8, UInt16, UInt32, UInt64}, dtype);
}

/// The element type in a `!torch.vtensor`.
Type getTorchType(MLIRContext *context, DType dtype);
/// The element type in a builtin tensor.
Type getSignlessType(MLIRContext *context, DType dtype);

std::optional<DType> dtypeFromType(Type torchType);
std::optional<DType> dtypeFromNumber(int64_t number);

/// `torch.promote_types`.
DType promoteTypes(DType a, DType b);

/// The dtype of a complex number's parts. Other dtypes are unchanged.
DType getRealType(DType dtype);

/// What arithmetic on `dtype` is done in: narrower floats widen to 32 bits.
DType getComputeType(DType dtype);

} // namespace mlir::linstock::torch

#endif // LINSTOCK_DIALECT_TORCH_DTYPE_H
