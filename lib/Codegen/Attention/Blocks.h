#ifndef LINSTOCK_CODEGEN_ATTENTION_BLOCKS_H
#define LINSTOCK_CODEGEN_ATTENTION_BLOCKS_H

#include "Codegen/Attention/Attention.h"

namespace mlir::linstock::codegen {

/// Returns nests that attend to each block of keys apart, and leaves in
/// `attention` those that combine their results.
Nests splitIntoBlocks(Program &program, Attention &attention);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_ATTENTION_BLOCKS_H
