"""The ways from a PyTorch program to something that runs. Each is a column of the report."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

import linstock
from linstock._convention import ModelConvention
from linstock._importer import import_program

Route: TypeAlias = Callable[[torch.nn.Module, Sequence[torch.Tensor], Any], Callable[..., Any]]
"""From a model, its arguments and its dynamic shapes to a callable. May raise `CompileError`."""


def _native(
    model: torch.nn.Module, args: Sequence[torch.Tensor], dynamic_shapes: Any
) -> Callable[..., Any]:
    return linstock.compile(model, args, dynamic_shapes=dynamic_shapes, threads=1)


def _stablehlo(
    model: torch.nn.Module, args: Sequence[torch.Tensor], dynamic_shapes: Any
) -> Callable[..., Any]:
    from linstock._xla.executable import XlaExecutable

    program = import_program(model, args, None, dynamic_shapes)
    text = str(program.module._lowered("stablehlo"))
    return XlaExecutable(text, ModelConvention(program), program.buffers)


ROUTES: dict[str, Route] = {"native": _native, "stablehlo": _stablehlo}
