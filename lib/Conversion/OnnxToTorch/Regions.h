#ifndef LINSTOCK_CONVERSION_ONNXTOTORCH_REGIONS_H
#define LINSTOCK_CONVERSION_ONNXTOTORCH_REGIONS_H

// Branches and loops, as `prim.If` and `prim.Loop`.

#include "Conversion/OnnxToTorch/Node.h"

namespace mlir::linstock::onnx {

/// What `arm` gives for the value of `condition`, which has one element.
Results branch(const Tensor &condition, function_ref<Results(bool)> arm);

/// What one trip of a loop gives.
struct Trip {
  Results carried;
  /// Each is stacked with those of the other trips.
  Tensors scanned = {};
  /// Whether another trip may follow. Without it, one may.
  OptionalTensor continues = std::nullopt;
};

/// Passes `initial` through `body`, at most `limit` times, and not at all if
/// `starts` is false. Gives the last carried values, then the stacked ones.
/// `body` may be called more than once, to find which sizes change.
Results loop(Builder &builder, const Int &limit, const OptionalTensor &starts,
             const Results &initial,
             function_ref<Trip(const Int &trip, const Results &)> body);

} // namespace mlir::linstock::onnx

#endif // LINSTOCK_CONVERSION_ONNXTOTORCH_REGIONS_H
