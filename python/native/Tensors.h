#ifndef LINSTOCK_PYTHON_NATIVE_TENSORS_H
#define LINSTOCK_PYTHON_NATIVE_TENSORS_H

// Tensors cross to and from Python as DLPack capsules, which PyTorch and NumPy
// both speak.

#include "runtime/Executable.h"

#include <nanobind/nanobind.h>

namespace mlir::linstock {

namespace runtime = ::linstock::runtime;

/// Borrows from a capsule, which must hold a dense tensor and stay alive.
runtime::Argument asArgument(nanobind::handle capsule);

nanobind::object asCapsule(runtime::Result result, std::string_view dtype);

} // namespace mlir::linstock

#endif // LINSTOCK_PYTHON_NATIVE_TENSORS_H
