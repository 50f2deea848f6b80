"""Export's symbolic sizes, as ops of the torch dialect."""

import functools

import sympy
import torch

from linstock._importer import syntax
from linstock._importer.constraints import Constraints, expression
from linstock._importer.writer import Value, Writer, names

_INT, _BOOL = "!torch.int", "!torch.bool"

# By the name of the sympy class: the operator that combines its arguments, and what that gives.
_OPERATORS = {
    "Add": ("aten.add.int", _INT),
    "Mul": ("aten.mul.int", _INT),
    "FloorDiv": ("aten.floordiv.int", _INT),
    "CleanDiv": ("aten.floordiv.int", _INT),
    "Mod": ("aten.remainder.int", _INT),
    "PythonMod": ("aten.remainder.int", _INT),
    "Max": ("prim.max.int", _INT),
    "Min": ("prim.min.int", _INT),
    "Equality": ("aten.eq.int", _BOOL),
    "Unequality": ("aten.ne.int", _BOOL),
    "GreaterThan": ("aten.ge.int", _BOOL),
    "StrictGreaterThan": ("aten.gt.int", _BOOL),
    "LessThan": ("aten.le.int", _BOOL),
    "StrictLessThan": ("aten.lt.int", _BOOL),
    "And": ("aten.__and__.bool", _BOOL),
    "Or": ("aten.__or__.bool", _BOOL),
}


class Sizes:
    def __init__(
        self, writer: Writer, constraints: Constraints, inputs: list[tuple[Value, torch.Tensor]]
    ) -> None:
        """Declares the symbols, the inputs' shapes in terms of them, and export's guards."""
        self._writer = writer
        self._known: dict[sympy.Basic, Value] = {}
        self._dimensions: dict[sympy.Basic, tuple[Value, int]] = {}
        self._descriptions: dict[sympy.Basic, sympy.Symbol] = {}
        self._symbols = {
            symbol: writer.emit(
                f'torch.symbolic_int "{symbol}" {{min_val = {low}, max_val = {high}}} : {_INT}',
                [_INT],
            )[0]
            for symbol, (low, high) in constraints.ranges.items()
        }
        for value, tensor in inputs:
            self._bind(value, [expression(size) for size in tensor.shape])
        for guard in constraints.guards:
            self.require(guard)

    def follows_from_inputs(self, size: sympy.Basic) -> bool:
        return bool(size.free_symbols <= self._symbols.keys())

    def define(self, size: sympy.Basic, value: Value) -> None:
        """Records a number that an operator gave."""
        self._known.setdefault(size, value)

    def require(self, condition: sympy.Basic) -> None:
        message = f"the program was exported for {condition.xreplace(self._descriptions)}"
        holds = self.compute(condition)
        self._writer.emit(f"torch.runtime.assert {holds.name}, {syntax.quote(message)}")

    def compute(self, size: sympy.Basic) -> Value:
        if size not in self._known:
            self._known[size] = self._build(size)
        return self._known[size]

    def _build(self, size: sympy.Basic) -> Value:
        if size in (sympy.true, sympy.false):
            return self._writer.constant(bool(size))
        if size.is_Integer or size.is_Float:
            return self._writer.constant(int(size) if size.is_Integer else float(size))
        if size in self._dimensions:
            tensor, dim = self._dimensions[size]
            operands = [tensor, self._writer.constant(dim)]
            return self._writer.call("aten.size.int", operands, [_INT])[0]
        if size in self._symbols:
            return self._symbols[size]

        kind, arguments = type(size).__name__, size.args
        if kind in ("Pow", "PowByNatural") and arguments[1].is_Integer and arguments[1] > 0:
            kind, arguments = "Mul", arguments[:1] * int(arguments[1])
        if kind not in _OPERATORS or not all(
            a.is_integer or a.is_Boolean or a.is_Relational for a in arguments
        ):
            described = size.xreplace(self._descriptions)
            raise syntax.UnsupportedError(f"{described} is not integer arithmetic on sizes")
        name, result = _OPERATORS[kind]
        return functools.reduce(
            lambda a, b: self._writer.call(name, [a, b], [result])[0], map(self.compute, arguments)
        )

    def _bind(self, value: Value, shape: list[sympy.Basic]) -> None:
        used = [s for s in self._symbols if any(s in size.free_symbols for size in shape)]
        if not used:
            return
        for dim, size in enumerate(shape):
            if size.free_symbols:
                self._dimensions.setdefault(size, (value, dim))
                self._descriptions.setdefault(size, sympy.Symbol(f"{value.name[1:]}.size({dim})"))
        # An input's sizes are linear in the symbols, and sympy prints those as MLIR does.
        affine_map = (
            f"affine_map<()[{', '.join(map(str, used))}] -> ({', '.join(map(str, shape))})>"
        )
        symbols = names([self._symbols[symbol] for symbol in used])
        self._writer.emit(
            f"torch.bind_symbolic_shape {value.name}, [{symbols}], {affine_map} : {value.type}"
        )
