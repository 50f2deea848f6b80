#ifndef LINSTOCK_CODEGEN_NEST_SHARECONSTANTS_H
#define LINSTOCK_CODEGEN_NEST_SHARECONSTANTS_H

#include "Codegen/Nest/Program.h"

namespace mlir::linstock::codegen {

/// Makes one buffer of those that are computed from the same constants in the
/// same way. Buffers must be marked as constant already.
void shareConstants(Program &program);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_SHARECONSTANTS_H
