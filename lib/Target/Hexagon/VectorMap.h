#ifndef LINSTOCK_TARGET_HEXAGON_VECTORMAP_H
#define LINSTOCK_TARGET_HEXAGON_VECTORMAP_H

#include "Target/Hexagon/RegisterBuilder.h"

namespace linstock::hvx {

inline unsigned lanesOf(const Value *vector) {
  return cast<FixedVectorType>(vector->getType())->getNumElements();
}
inline Type *elementOf(const Value *value) {
  return value->getType()->getScalarType();
}
inline bool isMask(const Value *value) {
  return elementOf(value)->isIntegerTy(1);
}
/// Of a lane in memory, where a bit takes a byte.
inline unsigned storedBits(const Value *value) {
  return elementOf(value)->isPointerTy()
             ? 32
             : std::max(elementOf(value)->getScalarSizeInBits(), 8U);
}

/// What has become of each vector of a function: registers, or a scalar if its
/// lanes are all the same. A vector of bits is a mask, with lanes of whatever
/// width was handy.
class VectorMap {
public:
  explicit VectorMap(RegisterBuilder &builder) : builder(builder) {}

  void set(Value *vector, Registers registers, unsigned bits = 0);
  void setUniform(Value *vector, Value *scalar) { scalars[vector] = scalar; }

  /// Null if the lanes may differ.
  Value *getUniform(Value *value) const;
  /// A mask is resized to lanes of `bits`.
  Registers get(Value *vector, unsigned bits = 0);
  /// How wide the lanes are that `vector` is held in, or 0 if any would do.
  unsigned getHeldBits(Value *vector) const { return held.lookup(vector).bits; }

  /// Stores the lanes in a stack slot, and returns its address.
  Value *spill(Value *vector, unsigned slot);
  void reload(Value *vector, Value *pointer);

private:
  struct Held {
    Registers registers;
    unsigned bits = 0;
  };

  Value *asInteger(Value *scalar, unsigned bits);

  RegisterBuilder &builder;
  DenseMap<Value *, Held> held;
  DenseMap<Value *, Value *> scalars;
};

} // namespace linstock::hvx

#endif // LINSTOCK_TARGET_HEXAGON_VECTORMAP_H
