#include "Capsules.h"

#include <nanobind/ndarray.h>

#include <algorithm>

namespace nb = nanobind;

namespace linstock::runtime {
namespace {

/// DLPack's `DLManagedTensor`.
struct ManagedTensor {
  nb::dlpack::dltensor tensor;
  void *context = nullptr;
  void (*deleter)(ManagedTensor *) = nullptr;
};

struct OwnedTensor : ManagedTensor {
  Result result;
};

struct Dtype {
  std::string_view name;
  nb::dlpack::dtype_code code;
  uint8_t bits;

  nb::dlpack::dtype asDLPack() const {
    return {static_cast<uint8_t>(code), bits, 1};
  }
};

using enum nb::dlpack::dtype_code;
constexpr Dtype kDtypes[] = {{"float32", Float, 32},
                             {"int64", Int, 64},
                             {"bool", Bool, 8},
                             {"float64", Float, 64},
                             {"float16", Float, 16},
                             {"bfloat16", Bfloat, 16},
                             {"float8_e4m3fn", Float8_E4M3FN, 8},
                             {"float8_e5m2", Float8_E5M2, 8},
                             {"int8", Int, 8},
                             {"int16", Int, 16},
                             {"int32", Int, 32},
                             {"uint8", UInt, 8},
                             {"uint16", UInt, 16},
                             {"uint32", UInt, 32},
                             {"uint64", UInt, 64},
                             {"complex64", Complex, 64},
                             {"complex128", Complex, 128}};

constexpr const char *kCapsuleName = "dltensor";

} // namespace

Argument asArgument(nb::handle capsule) {
  auto *managed = static_cast<ManagedTensor *>(
      PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  if (!managed)
    throw nb::python_error();
  const nb::dlpack::dltensor &tensor = managed->tensor;
  const Dtype *dtype =
      std::ranges::find(kDtypes, tensor.dtype, &Dtype::asDLPack);
  return {static_cast<char *>(tensor.data) + tensor.byte_offset,
          dtype == std::end(kDtypes) ? "another" : dtype->name,
          {tensor.shape, static_cast<size_t>(tensor.ndim)}};
}

nb::object asCapsule(Result result, std::string_view dtype) {
  const Dtype *found = std::ranges::find(kDtypes, dtype, &Dtype::name);
  if (found == std::end(kDtypes))
    throw nb::type_error("a result has a dtype that PyTorch lacks");
  auto *owned = new OwnedTensor{{}, std::move(result)};
  owned->tensor.data = owned->result.memory.data();
  owned->tensor.device = {nb::device::cpu::value, 0};
  owned->tensor.ndim = static_cast<int32_t>(owned->result.shape.size());
  owned->tensor.dtype = found->asDLPack();
  owned->tensor.shape = owned->result.shape.data();
  owned->deleter = [](ManagedTensor *self) {
    delete static_cast<OwnedTensor *>(self);
  };
  // Whoever takes the tensor renames the capsule, and calls the deleter.
  return nb::steal(PyCapsule_New(owned, kCapsuleName, [](PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, kCapsuleName))
      delete static_cast<OwnedTensor *>(
          PyCapsule_GetPointer(capsule, kCapsuleName));
  }));
}

} // namespace linstock::runtime
