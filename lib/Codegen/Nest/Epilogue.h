// Lines up a nest's loops with those of the nest whose results it reads.

#ifndef LINSTOCK_CODEGEN_NEST_EPILOGUE_H
#define LINSTOCK_CODEGEN_NEST_EPILOGUE_H

#include "Codegen/Nest/Nest.h"

namespace mlir::linstock::codegen {

/// Whether one nest made of the two would be of a reasonable size.
bool fitTogether(const Nest &a, const Nest &b);

/// Which element of its buffer `access` names, counting in row-major order.
SymInt positionOf(const Access &access);

/// If `read` visits each element of its buffer once over `loops`, the values of
/// those loops at which it reaches the position `wanted`.
std::optional<Substitution> invert(const Access &read, ArrayRef<SymInt> loops,
                                   const SymInt &wanted);

/// Adds the stores of an elementwise nest to those of `producer`, if it reads
/// each of the producer's values exactly once.
bool appendEpilogue(Nest &producer, Nest epilogue);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_EPILOGUE_H
