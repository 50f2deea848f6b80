#ifndef LINSTOCK_CODEGEN_NEST_VERIFIER_H
#define LINSTOCK_CODEGEN_NEST_VERIFIER_H

#include "Codegen/Nest/Program.h"

namespace mlir::linstock::codegen {

/// Checks what every stage relies on. If `stage`, which has just run, left a
/// nest that breaks a rule, reports that as an error with the nest's text.
LogicalResult verify(const Program &program, StringRef stage);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_VERIFIER_H
