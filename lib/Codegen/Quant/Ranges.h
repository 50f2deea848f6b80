#ifndef LINSTOCK_CODEGEN_QUANT_RANGES_H
#define LINSTOCK_CODEGEN_QUANT_RANGES_H

#include "Codegen/Nest/Program.h"

namespace mlir::linstock::codegen {

/// Bounds on the values of `expr`, but for NaN. Integers are taken as signed.
Range rangeOf(const Expr &expr);
/// The same for an integer that is taken as unsigned.
Range unsignedRangeOf(const Expr &expr);

/// Sets the range of each temporary from what is stored in it.
void inferRanges(Program &program);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_QUANT_RANGES_H
