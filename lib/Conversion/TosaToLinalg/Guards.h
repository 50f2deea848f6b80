#ifndef LINSTOCK_CONVERSION_TOSATOLINALG_GUARDS_H
#define LINSTOCK_CONVERSION_TOSATOLINALG_GUARDS_H

#include "mlir/IR/Operation.h"

namespace mlir::linstock {

/// TOSA leaves undefined an index that is out of range and an integer division
/// by zero, and either could end the process. Makes them errors. Gathers and
/// scatters become those of `core`.
void guardTosa(Operation *root);

/// Makes it an error if the operands of a Linalg op disagree on a dynamic size.
void guardSizes(Operation *root);

} // namespace mlir::linstock

#endif // LINSTOCK_CONVERSION_TOSATOLINALG_GUARDS_H
