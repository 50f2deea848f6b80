"""Corrections to the shapes and dtypes that PyTorch infers while it traces."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch._subclasses import fake_impls

from linstock._importer import gradients


def _masked_select(mode: Any, op: Any, x: torch.Tensor, mask: torch.Tensor) -> Any:
    """PyTorch bounds the count by the size of `x` before broadcasting, and asserts that."""
    with mode:
        return fake_impls.masked_select(mode, op, *torch.broadcast_tensors(x, mask))


def _unique_consecutive(
    mode: Any,
    op: Any,
    x: Any,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """PyTorch gives a result of the wrong rank for a `dim` of -1."""
    if dim is not None and dim < 0:
        dim += x.dim()
    return fake_impls.unique_consecutive(mode, op, x, return_inverse, return_counts, dim)


@contextlib.contextmanager
def corrected_shapes() -> Iterator[None]:
    fixes = {
        torch.ops.aten.masked_select.default: _masked_select,
        torch.ops.aten.unique_consecutive.default: _unique_consecutive,
    }
    with (
        _replacing(fake_impls.op_implementations_dict, fixes),
        _replacing(torch._decomp.decomposition_table, gradients.DECOMPOSITIONS),
    ):
        yield


@contextlib.contextmanager
def _replacing(table: dict[Any, Any], entries: dict[Any, Any]) -> Iterator[None]:
    originals = {op: table[op] for op in entries}
    table.update(entries)
    try:
        yield
    finally:
        table.update(originals)
