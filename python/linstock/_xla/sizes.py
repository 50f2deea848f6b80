"""Sizes that are rounded from floats, as in `int(n * 1.7)`. Refinement evaluates only integers."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func, stablehlo
from jax.interpreters import mlir

from linstock._xla.primitive import Specialization, call


def find_derivation(entry: Any) -> list[int]:
    """The places of the ops that make numbers from sizes alone, as far as the last rounding."""
    numbers, places, end = set(), [], 0
    for place, op in enumerate(entry.entry_block):
        if len(op.results) != 1 or len(op.regions) or op.results[0].type.rank:
            continue
        if _measures_argument(op) or all(operand in numbers for operand in op.operands):
            numbers.add(op.results[0])
            places.append(place)
            end = len(places) if _rounds(op) else end
    return places[:end]


def settle(entry: Any, derivation: Sequence[int], shapes: Sequence[Sequence[int]]) -> None:
    """Has XLA run the derivation for these shapes, and makes each rounded number a constant."""
    block = list(entry.entry_block)
    ops = [block[place] for place in derivation]
    rounded = [op.results[0] for op in ops if _rounds(op)]
    module = ir.Module.create()
    main = func.FuncOp("main", ([], [x.type for x in rounded]), ip=ir.InsertionPoint(module.body))
    copies = {}
    with ir.InsertionPoint(main.add_entry_block()):
        for op in ops:
            if _measures_argument(op):
                shape = shapes[ir.BlockArgument(op.operand).arg_number]
                copies[op.results[0]] = mlir.ir_constant(np.int32(shape[op.dimension.value]))
                continue
            copy = op.clone()
            for position, operand in enumerate(op.operands):
                copy.operands[position] = copies[operand]
            copies[op.results[0]] = copy.result
        func.ReturnOp([copies[x] for x in rounded])
    results = (jax.core.ShapedArray((), np.dtype(np.int64)),) * len(rounded)
    with jax.enable_x64(True), jax.core.eval_context():
        numbers = call(code=Specialization(mlir.module_to_bytecode(module), results))
    for value, number in zip(rounded, numbers, strict=True):
        known = ir.IntegerAttr.get(value.type.element_type, int(number))
        with ir.InsertionPoint(value.owner):
            constant = stablehlo.constant(ir.DenseElementsAttr.get_splat(value.type, known))
        value.replace_all_uses_with(constant)


def _measures_argument(op: Any) -> bool:
    return isinstance(op, stablehlo.GetDimensionSizeOp) and isinstance(op.operand.owner, ir.Block)


def _rounds(op: Any) -> bool:
    return (
        isinstance(op, stablehlo.ConvertOp)
        and isinstance(op.operand.type.element_type, ir.FloatType)
        and str(op.results[0].type) == "tensor<i64>"
    )
