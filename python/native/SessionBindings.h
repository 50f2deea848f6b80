#ifndef LINSTOCK_PYTHON_NATIVE_SESSIONBINDINGS_H
#define LINSTOCK_PYTHON_NATIVE_SESSIONBINDINGS_H

#include <nanobind/nanobind.h>

namespace linstock::runtime {

/// Sessions, and the executables and signatures that they have.
void bindSession(nanobind::module_ &m);

} // namespace linstock::runtime

#endif // LINSTOCK_PYTHON_NATIVE_SESSIONBINDINGS_H
