#ifndef LINSTOCK_CODEGEN_ATTENTION_MAGNITUDES_H
#define LINSTOCK_CODEGEN_ATTENTION_MAGNITUDES_H

#include "Codegen/Nest/Program.h"

namespace mlir::linstock::codegen {

/// Finds out, during a call, how large the elements of a tensor are.
class Magnitudes {
public:
  explicit Magnitudes(Program &program) : program(program) {}

  bool isTracked(const Expr &operand) const;
  /// A float that is at least the magnitude of `operand` at every point of its
  /// counters, and NaN if any is. It means nothing where `isNeeded` is 0. This
  /// adds nests to `section`, and may move on to a new one.
  Expr bound(Sections::iterator &section, const Expr &operand,
             const SymInt &isNeeded);
  void trackWrites();

private:
  Program &program;
};

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_ATTENTION_MAGNITUDES_H
