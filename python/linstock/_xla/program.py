"""A StableHLO module, and its versions for particular sizes."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import numpy as np
from jax.extend.mlir import ir, refine_polymorphic_shapes
from jax.extend.mlir.dialects import func, stablehlo
from jax.interpreters import mlir
from numpy.typing import NDArray

from linstock._errors import CompileError
from linstock._xla import sizes
from linstock._xla.primitive import Specialization

Shape: TypeAlias = tuple[int, ...]

# A larger constant becomes an argument: XLA would spend minutes on folding it.
_LARGEST_INLINE = 16
_CALLEE = "linstock_program"
_ERRORS = {"value": ValueError, "index": IndexError, "runtime": RuntimeError}
_DTYPES = {
    "i1": np.bool_,
    "ui8": np.uint8,
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": jax.numpy.bfloat16,
}


@dataclasses.dataclass(frozen=True)
class Port:
    """An argument or a result of the entry function."""

    name: str
    dtype: str
    """PyTorch's name. A complex tensor is stored with a last dimension of 2."""
    stored_as: np.dtype[Any]
    shape: Shape
    """A dynamic size is -1."""
    is_seed: bool
    updates: int | None
    is_written: bool = False


def parse(text: str) -> Any:
    """Reads and verifies `text`, in the current context."""
    try:
        return ir.Module.parse(text)
    except ir.MLIRError as error:
        raise CompileError(f"jaxlib rejects the module: {str(error)[:2000]}") from None


class Program:
    def __init__(self, text: str) -> None:
        with mlir.make_ir_context(), ir.Location.unknown():
            module = parse(text)
            entry = _find_entry(module)
            self.results = _ports(entry.type.results, entry.attributes.get("res_attrs"), "result")
            written = {result.updates for result in self.results}
            arguments = _ports(entry.type.inputs, entry.attributes.get("arg_attrs"), "arg")
            self.arguments = [
                dataclasses.replace(port, is_written=i in written)
                for i, port in enumerate(arguments)
            ]
            self.weights = _hoist_weights(entry)
            self._checks = _return_status(entry)
            _make_callee(entry)
            self._bytecode = mlir.module_to_bytecode(module)
        self.specialize = functools.lru_cache(maxsize=128)(self._specialize)

    def raise_for(self, status: int) -> None:
        if status:
            error, message = self._checks[status - 1]
            raise _ERRORS[error](message)

    def _specialize(self, shapes: tuple[Shape, ...]) -> Specialization:
        with mlir.make_ir_context(), ir.Location.unknown():
            module = ir.Module.parse(self._bytecode)
            sizes.settle(ir.SymbolTable(module.operation)[_CALLEE], shapes)
            try:
                refined = self._refine(module, shapes)
            except jax.errors.JaxRuntimeError as error:
                self._check_sizes(shapes)
                raise CompileError(
                    "XLA needs every size to follow from the arguments' sizes, and not from their "
                    f"values: use linstock.compile for this program.\n{str(error)[:500]}"
                ) from None
            main = ir.SymbolTable(ir.Module.parse(refined).operation)["main"]
            results = [jax.core.ShapedArray(tuple(t.shape), _dtype(t)) for t in main.type.results]
            return Specialization(refined, tuple(results))

    def _refine(self, module: Any, shapes: Sequence[Shape]) -> bytes:
        _add_caller(module, [*shapes, *(weight.shape for weight in self.weights)])
        refined: bytes = refine_polymorphic_shapes(
            mlir.module_to_bytecode(module),
            enable_shape_assertions=True,
            validate_static_shapes=True,
        )
        return refined

    def _check_sizes(self, shapes: Sequence[Shape]) -> None:
        """Refines the assertions alone: with wrong sizes, another op may fail before they do."""
        module = ir.Module.parse(self._bytecode)
        entry = ir.SymbolTable(module.operation)[_CALLEE]
        _set_results(entry, [])
        for op in reversed(list(entry.entry_block)):
            if len(op.results) and not any(any(True for _ in result.uses) for result in op.results):
                op.erase()
        try:
            self._refine(module, shapes)
        except jax.errors.JaxRuntimeError as error:
            if failed := re.search(f"({'|'.join(_ERRORS)}) error: (.*)", str(error)):
                names = (argument.name for argument in self.arguments)
                given = ", ".join(f"{n}: {list(s)}" for n, s in zip(names, shapes, strict=True))
                raise _ERRORS[failed[1]](f"{failed[2]}; got {given}") from None


def _find_entry(module: Any) -> Any:
    entries = [
        op
        for op in module.body
        if isinstance(op, func.FuncOp) and "sym_visibility" not in op.attributes
    ]
    if len(entries) != 1:
        raise CompileError(f"expected one public function, found {len(entries)}")
    return entries[0]


def _dtype(tensor_type: Any) -> np.dtype[Any]:
    name: Any = _DTYPES[str(tensor_type.element_type)]
    dtype: np.dtype[Any] = np.dtype(name)
    return dtype


def _ports(types: Sequence[Any], attributes: Any, prefix: str) -> list[Port]:
    ports = []
    for position, tensor in enumerate(types):
        own = {a.name: a.attr for a in attributes[position]} if attributes else {}
        stated = {
            name.removeprefix("linstock."): a.value
            for name, a in own.items()
            if name.startswith("linstock.")
        }
        ports.append(
            Port(
                name=stated.get("name", f"{prefix}{position}"),
                dtype=stated.get("dtype", _dtype(tensor).name),
                stored_as=_dtype(tensor),
                shape=tuple(max(size, -1) for size in tensor.shape),
                is_seed=stated.get("role") == "seed",
                updates=stated.get("updates"),
            )
        )
    return ports


def _hoist_weights(entry: Any) -> list[NDArray[Any]]:
    weights = []
    for op in list(entry.entry_block):
        if not isinstance(op, stablehlo.ConstantOp):
            continue
        value = ir.DenseElementsAttr(op.value)
        # These two have no buffer that NumPy can read.
        is_readable = str(op.result.type.element_type) not in ("i1", "bf16")
        if is_readable and not value.is_splat and len(value) > _LARGEST_INLINE:
            weights.append(np.array(value))
            argument = entry.entry_block.add_argument(op.result.type, op.location)
            op.result.replace_all_uses_with(argument)
            op.erase()
    return weights


def _return_status(entry: Any) -> list[tuple[str, str]]:
    """Adds the status as a last result, and returns the error and message of each check."""
    *body, end = entry.entry_block
    marked = next((op for op in reversed(body) if "linstock.checks" in op.attributes), None)
    with ir.InsertionPoint(end):
        status = marked.result if marked else mlir.ir_constant(np.int32(0))
    _set_results(entry, [*end.operands, status])
    checks = marked.attributes["linstock.checks"] if marked else []
    return [(error.value, message.value) for error, message in checks]


def _set_results(entry: Any, results: Sequence[Any]) -> None:
    *_, end = entry.entry_block
    func.ReturnOp(results, ip=ir.InsertionPoint(end))
    end.erase()
    types = [[value.type for value in values] for values in (entry.arguments, results)]
    entry.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types))


def _make_callee(entry: Any) -> None:
    entry.attributes["sym_name"] = ir.StringAttr.get(_CALLEE)
    entry.attributes["sym_visibility"] = ir.StringAttr.get("private")
    for name in ("arg_attrs", "res_attrs"):
        if name in entry.attributes:
            del entry.attributes[name]


def _add_caller(module: Any, shapes: Sequence[Shape]) -> None:
    """Adds a `main` whose arguments have static shapes, from which refinement starts."""
    callee = ir.SymbolTable(module.operation)[_CALLEE]
    stated = callee.type.inputs
    static = [
        ir.RankedTensorType.get(s, t.element_type) for s, t in zip(shapes, stated, strict=True)
    ]
    main = func.FuncOp("main", (static, callee.type.results), ip=ir.InsertionPoint(module.body))
    with ir.InsertionPoint(main.add_entry_block()):
        operands = list(map(stablehlo.convert, stated, main.arguments))
        func.ReturnOp(func.CallOp(callee, operands).results)
