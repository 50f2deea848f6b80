#ifndef LINSTOCK_CODEGEN_EMIT_EXPREMITTER_H
#define LINSTOCK_CODEGEN_EMIT_EXPREMITTER_H

#include "Codegen/Emit/FunctionEmitter.h"

namespace mlir::linstock::codegen {

/// Evaluates expressions over one tile, or as scalars if the shape is empty.
/// It remembers what it has built, so use one for a single block of code.
class ExprEmitter {
public:
  /// `at` gives each loop's counter in terms of bound variables.
  ExprEmitter(FunctionEmitter &function, ArrayRef<int64_t> shape = {},
              Substitution at = {})
      : function(function), builder(function.builder), shape(shape),
        at(std::move(at)) {}

  /// Leaves out the lanes that lie past the end of the loop `lane`. The buffer
  /// `padded` has elements there, so it needs no mask.
  void maskTail(const SymInt &lane, const Buffer *padded) {
    tail = lane;
    paddedBuffer = padded;
  }
  void setAccumulators(ValueRange values) { accumulators = values; }

  Value emit(const Expr &expr);
  void emit(const Store &store);
  void emit(const Check &check);
  Value index(const SymInt &value);
  /// `value` in the lanes that count, and `otherwise` in those past the end.
  Value unlessPastEnd(Value value, Value otherwise);

private:
  Type typeOf(Type element) const;
  Value constant(TypedAttr value);
  Value apply(const Node &node);
  Value load(const Node &node, const Expr &other = nullptr);
  Value offsets(const Access &access);
  /// Null if every guard is known to hold.
  Value mask(ArrayRef<SymInt> guards);
  Value mask(const Access &access, Indices guards);

  FunctionEmitter &function;
  ImplicitLocOpBuilder &builder;
  SmallVector<int64_t, 2> shape;
  Substitution at;
  std::optional<SymInt> tail;
  const Buffer *paddedBuffer = nullptr;
  SmallVector<Value, 1> accumulators;
  DenseMap<const Node *, Value> emitted;
  /// Kept, as `emitted` knows their nodes by address.
  std::list<Expr> expansions;
  std::map<SymInt, Value, SymInt::Order> indices;
};

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_EMIT_EXPREMITTER_H
