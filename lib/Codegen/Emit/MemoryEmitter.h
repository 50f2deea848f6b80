// Gives buffers their addresses, in an entry function.

#ifndef LINSTOCK_CODEGEN_EMIT_MEMORYEMITTER_H
#define LINSTOCK_CODEGEN_EMIT_MEMORYEMITTER_H

#include "Codegen/Emit/FunctionEmitter.h"

namespace mlir::linstock::codegen {

/// Binds the temporaries of `sections`, and ends the life of all others.
void emitArena(FunctionEmitter &entry, ArrayRef<const Section *> sections);

/// Binds `buffer` if it is a variable. Its address holds until the same
/// variable is bound with a greater size.
void emitVariable(FunctionEmitter &entry, const Buffer *buffer);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_EMIT_MEMORYEMITTER_H
