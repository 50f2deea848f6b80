#ifndef LINSTOCK_CONVERSION_TORCHTOCORE_EMITTER_H
#define LINSTOCK_CONVERSION_TORCHTOCORE_EMITTER_H

#include "Dialect/Torch/DType.h"
#include "Support/SymInt.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <map>

namespace mlir::linstock::torch {

using Shape = SmallVector<SymInt, 4>;

/// Why an op can't be lowered. It is thrown, so that rules can be written as
/// plain expressions, and caught by `Interpreter` before any frame of MLIR's.
struct Refusal : std::exception {
  Refusal(std::string why, std::string advice)
      : why(std::move(why)), advice(std::move(advice)) {}
  std::string why, advice;
};

[[noreturn]] void refuse(const Twine &why, const Twine &advice = "");

/// Builds the body of one `core` function.
///
/// Sizes depend only on the arguments' shapes. They and the checks on them go
/// in a prologue, where each distinct size is computed once, so a call with the
/// wrong sizes fails before it touches an element.
class Emitter {
public:
  explicit Emitter(Location loc);

  MLIRContext *getContext() const { return body.getContext(); }
  Location getLoc() const { return body.getLoc(); }
  void setLoc(Location loc);

  template <typename Op, typename... Args>
  Op create(Args &&...args) {
    return Op::create(body, std::forward<Args>(args)...);
  }
  Value addArgument(Type type);
  /// Moves everything built into `region`, in place of what it had.
  void finish(Region &region);

  RankedTensorType getType(DType dtype, ArrayRef<SymInt> shape) const;
  /// The `index` value of a size.
  Value getIndex(const SymInt &size);
  SmallVector<Value> getIndices(ArrayRef<SymInt> sizes);
  SmallVector<Value> getDynamicSizes(ArrayRef<SymInt> shape);

  /// A new symbol for one size of a tensor.
  SymInt measure(Value tensor, int64_t dim);
  /// A symbol for `size` that is known to be in a range. The caller checks it.
  SymInt narrow(const SymInt &size, std::optional<int64_t> min,
                std::optional<int64_t> max);

  /// An `i1`, which is a constant if the answer can be proved.
  Value isEqual(const SymInt &a, const SymInt &b);
  Value isAtLeast(const SymInt &a, const SymInt &b);
  Value getFlag(bool value);
  template <typename Op>
  Value combine(Value a, Value b) {
    return prologue.createOrFold<Op>(a, b);
  }

  /// Raises `error` at run time unless `condition` holds, or refuses now if it
  /// never does.
  void require(Value condition, StringRef error, const Twine &message);

private:
  Region blocks;
  ImplicitLocOpBuilder prologue, body;
  std::map<SymInt, Value, SymInt::Order> indices;
};

} // namespace mlir::linstock::torch

#endif // LINSTOCK_CONVERSION_TORCHTOCORE_EMITTER_H
