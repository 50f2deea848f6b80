"""A graph's inputs, with what example arguments add to their types."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import helper

from linstock._arrays import as_array
from linstock._errors import CompileError
from linstock._onnx.constants import element_type
from linstock._onnx.files import UnsupportedError, as_text


@dataclasses.dataclass
class Input:
    name: str
    type: int
    shape: list[int | str]
    """A dynamic size has a name, which is empty if it equals no other."""
    example: NDArray[Any] | None


def name_arguments(
    graph: onnx.GraphProto, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """An input that has an initializer is a constant, unless it is passed by name."""
    constants = {tensor.name for tensor in graph.initializer}
    names = [as_text(value.name) for value in graph.input if value.name not in constants]
    if len(args) > len(names):
        raise TypeError(f"expected the inputs ({', '.join(names)}), got {len(args)}")
    named = dict(zip(names, args, strict=False))
    for name in kwargs:
        if name in named or all(name != as_text(value.name) for value in graph.input):
            problem = "is given twice" if name in named else "is not an input of the graph"
            raise TypeError(f"{name!r} {problem}; its inputs are {', '.join(names)}")
    return {name: value for name, value in {**named, **kwargs}.items() if value is not None}


def read_inputs(
    graph: onnx.GraphProto, examples: Mapping[str, Any], fixes_sizes: bool
) -> list[Input]:
    constants = {tensor.name for tensor in graph.initializer} - set(examples)
    inputs = [_read(value, examples) for value in graph.input if value.name not in constants]
    fixed: dict[str, int] = {}
    for one in inputs:
        if one.example is None or not fixes_sizes:
            continue
        for size, actual in zip(one.shape, one.example.shape, strict=True):
            if size and isinstance(size, str) and fixed.setdefault(size, actual) != actual:
                raise ValueError(
                    f"argument {one.name!r}: its size {size!r} is {actual}, "
                    f"but is {fixed[size]} elsewhere"
                )
        one.shape = list(one.example.shape)
    for one in inputs:
        one.shape = [fixed.get(s, s) if isinstance(s, str) else s for s in one.shape]
    return inputs


def _read(value: onnx.ValueInfoProto, examples: Mapping[str, Any]) -> Input:
    name, declared = as_text(value.name), value.type.tensor_type
    try:
        if not value.type.HasField("tensor_type"):
            raise UnsupportedError("the inputs of a graph must be tensors")
        if element_type(declared.elem_type) in ("si4", "ui4"):
            raise UnsupportedError("only a constant may hold integers of 4 bits")
        if not declared.HasField("shape") and name not in examples:
            raise UnsupportedError("its rank is not stated, so it needs an example")
    except UnsupportedError as error:
        raise CompileError(f"cannot compile the input {name!r}: {error}") from None
    shape = list(map(_read_size, declared.shape.dim))
    if name not in examples:
        return Input(name, declared.elem_type, shape, None)
    example, dtype = as_array(examples[name], name)
    if dtype != (wanted := helper.tensor_dtype_to_np_dtype(declared.elem_type).name):
        raise TypeError(f"argument {name!r}: expected {wanted}, got {dtype}")
    if not declared.HasField("shape"):
        shape = list(example.shape)
    if len(shape) != example.ndim or any(
        isinstance(size, int) and size != actual
        for size, actual in zip(shape, example.shape, strict=True)
    ):
        stated = ", ".join(str(size) or "?" for size in shape)
        raise ValueError(f"argument {name!r}: expected [{stated}], got {list(example.shape)}")
    return Input(name, declared.elem_type, shape, example)


def _read_size(dimension: onnx.TensorShapeProto.Dimension) -> int | str:
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return dimension.dim_value
    # Some exporters write a question mark for every size that they don't know.
    return "" if dimension.dim_param == "?" else as_text(dimension.dim_param)
