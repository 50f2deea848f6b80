#ifndef LINSTOCK_TARGET_HEXAGON_SPLITVECTORS_H
#define LINSTOCK_TARGET_HEXAGON_SPLITVECTORS_H

#include "llvm/IR/Function.h"
#include "llvm/Support/Error.h"

namespace linstock::hvx {

/// Rewrites vectors of any length and type as whole HVX registers, and a few
/// kinds of instruction on those. What HVX can't do is done a lane at a time.
llvm::Error splitVectors(llvm::Function &function);

} // namespace linstock::hvx

#endif // LINSTOCK_TARGET_HEXAGON_SPLITVECTORS_H
