#ifndef LINSTOCK_CODEGEN_NEST_ARITHMETIC_H
#define LINSTOCK_CODEGEN_NEST_ARITHMETIC_H

#include "Codegen/Nest/Expr.h"

namespace mlir::linstock::codegen {

/// Operands have one type, which decides between the integer and the float op.
Expr operator+(const Expr &a, const Expr &b);
Expr operator-(const Expr &a, const Expr &b);
Expr operator*(const Expr &a, const Expr &b);

/// An integer wraps to fit its type.
Expr makeNumber(Type type, double value);
/// Any cast between integers and floats. `isSigned` is for an integer `value`.
Expr convert(const Expr &value, Type type, bool isSigned = true);
Expr bitcast(const Expr &value, Type type);
/// `yes` where the float `a` is less than `b`, and elsewhere `no`.
Expr selectIfLess(const Expr &a, const Expr &b, const Expr &yes,
                  const Expr &no);

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_ARITHMETIC_H
