"""Passes PyTorch tensors and NumPy arrays to native code, as DLPack capsules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import to_dlpack

# The public `from_dlpack` costs more than a small model's whole call.
from_capsule = torch._C._from_dlpack


def as_tensor(value: object, name: str, is_written: bool) -> torch.Tensor:
    """`value` as a tensor, which shares its memory if it has to be written."""
    if isinstance(value, torch.Tensor):
        if not value.is_cpu or value.layout is not torch.strided or value.is_nested:
            raise TypeError(f"argument {name!r}: expected a dense tensor on the CPU")
        if is_written and value.requires_grad:
            return value.detach()
        return value
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(
            f"argument {name!r}: expected a tensor or a NumPy array, got {type(value).__name__}"
        )
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"argument {name!r}: expected numbers, got dtype {array.dtype}")
    if is_written and not array.flags.writeable:
        raise ValueError(f"argument {name!r}: the program writes to it, but it is read-only")
    if not (array.flags.carray and array.dtype.isnative):
        array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


def as_capsule(tensor: torch.Tensor) -> object:
    if tensor.is_neg() or tensor.is_conj():
        tensor = tensor.resolve_neg().resolve_conj()
    return to_dlpack(tensor.contiguous())


def write_back(original: Any, written: torch.Tensor) -> None:
    """Makes a write to `written` show in the caller's `original`."""
    if isinstance(original, np.ndarray):
        if original.ctypes.data != written.data_ptr():
            original[...] = written.numpy()
    elif original.data_ptr() != written.data_ptr():
        original.detach().copy_(written)
    else:
        torch.autograd.graph.increment_version(original)


def refuse_overlap(tensors: Sequence[torch.Tensor], written: int, names: Sequence[str]) -> None:
    """The program was compiled for separate tensors, and would miss a write through another."""

    def span(tensor: torch.Tensor) -> tuple[int, int]:
        last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
        return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()

    begin, end = span(tensors[written])
    for position, other in enumerate(tensors):
        if position != written and other.numel() and tensors[written].numel():
            other_begin, other_end = span(other)
            if begin < other_end and other_begin < end:
                raise ValueError(
                    f"argument {names[written]!r} is written, and shares memory with "
                    f"{names[position]!r}: pass a clone of one of them"
                )
