"""Whether tensors and arrays share memory. This does not import PyTorch."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_OVERLAP_WORK: Any = 10_000


def refuse_overlap(values: Sequence[Any], written: int, names: Sequence[str]) -> None:
    """The program was compiled for separate elements, and would miss a write through another.

    The runtime checks what it is given. This is for values that it will see only copies of.
    """
    target = _footprint(values[written])
    steps = zip(target.shape, target.strides, strict=True)
    if target.size and any(size > 1 and step == 0 for size, step in steps):
        raise ValueError(
            f"argument {names[written]!r} is written, and its elements share memory: pass a clone"
        )
    for position, other in enumerate(values):
        if position != written and share_memory(target, other):
            raise ValueError(
                f"argument {names[written]!r} is written, and shares memory with "
                f"{names[position]!r}: pass a clone of one of them"
            )


def share_memory(first: Any, second: Any) -> bool:
    """This is exact, unless the strides are so odd that the work runs out."""
    return np.may_share_memory(_footprint(first), _footprint(second), _OVERLAP_WORK)


def _footprint(value: Any) -> NDArray[Any]:
    """An array with the addresses of `value`, whatever its dtype."""
    if not hasattr(value, "data_ptr"):
        return np.asarray(value)
    if not value.data_ptr():
        return np.empty(0)
    interface = {
        "version": 3,
        "typestr": f"|V{value.itemsize}",
        "data": (value.data_ptr(), True),
        "shape": tuple(value.shape),
        "strides": tuple(step * value.itemsize for step in value.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
