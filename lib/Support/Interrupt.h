#ifndef LINSTOCK_SUPPORT_INTERRUPT_H
#define LINSTOCK_SUPPORT_INTERRUPT_H

namespace mlir::linstock {

/// Whether the user wants this thread's compilation stopped. It is asked
/// between passes, MLIR's and LLVM's. A program that embeds the compiler may
/// replace it with a function that stays true until the compilation has failed.
extern bool (*isInterrupted)();

} // namespace mlir::linstock

#endif // LINSTOCK_SUPPORT_INTERRUPT_H
