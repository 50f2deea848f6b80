#ifndef LINSTOCK_CODEGEN_NEST_ONEROW_H
#define LINSTOCK_CODEGEN_NEST_ONEROW_H

#include "Codegen/Nest/Program.h"

namespace mlir::linstock::codegen {

/// If an entry deserves a variant for a single row: the sizes of its arguments
/// that are then 1. `sections` are the entry's, as they were traced.
Indices findSizesOfOneRow(const Entry &entry,
                          llvm::iterator_range<Sections::iterator> sections);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_ONEROW_H
