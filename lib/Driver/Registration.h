#ifndef LINSTOCK_DRIVER_REGISTRATION_H
#define LINSTOCK_DRIVER_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::linstock {

/// Adds every dialect that the compiler reads or writes.
void registerDialects(DialectRegistry &registry);

/// Makes the passes and pipelines known by name.
void registerPasses();

} // namespace mlir::linstock

#endif // LINSTOCK_DRIVER_REGISTRATION_H
