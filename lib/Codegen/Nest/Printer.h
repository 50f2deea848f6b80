#ifndef LINSTOCK_CODEGEN_NEST_PRINTER_H
#define LINSTOCK_CODEGEN_NEST_PRINTER_H

#include "Codegen/Nest/Program.h"

namespace mlir::linstock::codegen {

/// Writes the text form, which docs/architecture.md explains. It is for people
/// and tests to read; nothing parses it.
void print(const Program &program, raw_ostream &os);
void print(const Nest &nest, raw_ostream &os);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_PRINTER_H
