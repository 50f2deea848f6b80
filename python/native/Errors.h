#ifndef LINSTOCK_PYTHON_NATIVE_ERRORS_H
#define LINSTOCK_PYTHON_NATIVE_ERRORS_H

#include "runtime/Call.h"

#include <nanobind/nanobind.h>

#include <unistd.h>

namespace linstock::runtime {

/// Raises the exception that PyTorch would for an `Error`.
inline void translateError(const std::exception_ptr &thrown, void *) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    // A signal's handler has raised, and that is what stopped the call.
    if (PyErr_Occurred())
      return;
    // A path in it need not be UTF-8, and formatting allows for that.
    PyErr_Format(error.status == LINSTOCK_VALUE_ERROR    ? PyExc_ValueError
                 : error.status == LINSTOCK_INDEX_ERROR  ? PyExc_IndexError
                 : error.status == LINSTOCK_MEMORY_ERROR ? PyExc_MemoryError
                 : error.status == LINSTOCK_TYPE_ERROR   ? PyExc_TypeError
                                                         : PyExc_RuntimeError,
                 "%s", error.what());
  }
}

/// Has calls raise Python's exceptions, and stop for Ctrl-C.
inline void connectErrors() {
  nanobind::register_exception_translator(translateError);
  isInterrupted = [] {
    // Python runs its signal handlers on the main thread alone.
    if (gettid() != getpid())
      return false;
    nanobind::gil_scoped_acquire held;
    return PyErr_CheckSignals() < 0;
  };
}

} // namespace linstock::runtime

#endif // LINSTOCK_PYTHON_NATIVE_ERRORS_H
