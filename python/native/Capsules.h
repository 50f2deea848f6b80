#ifndef LINSTOCK_PYTHON_NATIVE_CAPSULES_H
#define LINSTOCK_PYTHON_NATIVE_CAPSULES_H

// Tensors cross to and from Python as DLPack capsules, which PyTorch and NumPy
// both speak.

#include "runtime/Arguments.h"
#include "runtime/Call.h"

#include <nanobind/nanobind.h>

namespace linstock::runtime {

/// Borrows from a capsule, which must hold a dense tensor and stay alive.
Argument asArgument(nanobind::handle capsule);

nanobind::object asCapsule(Result result, std::string_view dtype);

} // namespace linstock::runtime

#endif // LINSTOCK_PYTHON_NATIVE_CAPSULES_H
