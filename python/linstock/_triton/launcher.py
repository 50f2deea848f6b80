"""Turns the arguments of a launch into the slots of the C ABI."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from triton.backends.driver import decompose_descriptor, expand_signature

from linstock import _native

_Path = tuple[int, ...]


def _leaves(types: tuple[Any, ...], path: _Path = ()) -> Iterator[tuple[_Path, str]]:
    for number, kind in enumerate(types):
        if isinstance(kind, tuple):
            yield from _leaves(kind, (*path, number))
        else:
            yield (*path, number), kind


def _address(tensor: Any) -> int:
    if tensor is None or isinstance(tensor, int):
        return tensor or 0
    # Triton's `reinterpret` wraps a tensor, and has no `is_cpu`.
    if not (getattr(tensor, "is_cpu", False) or tensor.device.type == "cpu"):
        raise ValueError(f"expected a CPU tensor, got one on {tensor.device}")
    return tensor.data_ptr()  # type: ignore[no-any-return]


def _converter(kind: str) -> Callable[[Any], object]:
    return _address if kind[0] == "*" else float if kind[0] in "fb" else operator.index


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        constants = getattr(source, "constants", {})
        self._leaves = [
            (path, kind)
            for path, kind in _leaves(tuple(source.signature.values()))
            if kind != "constexpr" and path not in constants
        ]
        kinds = expand_signature([kind for _, kind in self._leaves], None, None)
        self._converters = list(map(_converter, kinds))
        self._metadata = metadata
        self._kernel: _native.TritonKernel | None = None

    def _flatten(self, arguments: tuple[Any, ...]) -> list[Any]:
        flat = []
        for path, kind in self._leaves:
            value: Any = arguments
            for number in path:
                value = value[number]
            if kind[0] == "t":
                flat += decompose_descriptor(value)
            else:
                flat.append(value)
        return flat

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        library: bytes,
        packed_metadata: object,
        launch_metadata: object,
        on_enter: Callable[[object], None] | None,
        on_exit: Callable[[object], None] | None,
        *arguments: Any,
    ) -> None:
        if min(x, y, z) < 0 or max(x, y, z) >= 1 << 31:
            raise ValueError(f"a grid's sizes must be from 0 to 2**31 - 1, not {(x, y, z)}")
        if self._kernel is None:
            self._kernel = _native.TritonKernel(library, self._metadata.program_bytes)
        slots = list(map(operator.call, self._converters, self._flatten(arguments)))
        if on_enter:
            on_enter(launch_metadata)
        self._kernel.launch(x, y, z, torch.get_num_threads(), slots)
        if on_exit:
            on_exit(launch_metadata)
