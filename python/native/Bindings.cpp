#include "Bindings.h"

namespace nb = nanobind;

void mlir::linstock::raiseIfFailed(llvm::Error error) {
  if (!error)
    return;
  std::string text = llvm::toString(std::move(error));
  nb::object type =
      nb::module_::import_("linstock._errors").attr("CompileError");
  PyErr_Format(type.ptr(), "%s", text.c_str());
  throw nb::python_error();
}

NB_MODULE(_native, m) {
  m.doc() = "Linstock's compiler and runtime. Private.";
  mlir::linstock::bindModule(m);
  mlir::linstock::bindExecutable(m);
  mlir::linstock::bindTriton(m);
}
