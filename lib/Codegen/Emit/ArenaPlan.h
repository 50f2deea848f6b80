#ifndef LINSTOCK_CODEGEN_EMIT_ARENAPLAN_H
#define LINSTOCK_CODEGEN_EMIT_ARENAPLAN_H

#include "Codegen/Nest/Program.h"

namespace mlir::linstock::codegen {

/// Temporaries that are never alive together, and so share their memory. The
/// arena is its slots end to end, each as large as its largest buffer; which
/// that is may depend on the sizes of a call.
using ArenaSlot = SmallVector<const Buffer *>;

SmallVector<ArenaSlot> planArena(ArrayRef<const Section *> sections);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_EMIT_ARENAPLAN_H
