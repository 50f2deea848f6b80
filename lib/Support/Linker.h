#ifndef LINSTOCK_SUPPORT_LINKER_H
#define LINSTOCK_SUPPORT_LINKER_H

namespace mlir::linstock {

/// The main function of LLD. Only the wheel's library has it.
int linkerMain(int argc, const char **argv);

} // namespace mlir::linstock

#endif // LINSTOCK_SUPPORT_LINKER_H
