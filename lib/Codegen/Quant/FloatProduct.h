#ifndef LINSTOCK_CODEGEN_QUANT_FLOATPRODUCT_H
#define LINSTOCK_CODEGEN_QUANT_FLOATPRODUCT_H

#include "Codegen/Nest/Contraction.h"

namespace mlir::linstock::codegen {

/// Takes the scale out of a product whose packed operand is decoded to floats,
/// so that it is applied to a sum and not to each term.
void factorOutScale(Nest &nest, const Contraction &roles);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_QUANT_FLOATPRODUCT_H
