"""Turns the arguments of a launch into the slots of the C ABI."""

import ctypes
import operator
import struct
from collections.abc import Callable, Iterator
from typing import Any

import torch
from triton.backends.driver import decompose_descriptor, expand_signature

from linstock import _native
from linstock._hexagon import HVX_THREADS, Runner
from linstock._triton.compiler import parse

_Path = tuple[int, ...]
_Launch = Callable[[int, int, int, list[Any]], object]


def _leaves(types: tuple[Any, ...], path: _Path = ()) -> Iterator[tuple[_Path, str]]:
    for number, kind in enumerate(types):
        if isinstance(kind, tuple):
            yield from _leaves(kind, (*path, number))
        else:
            yield (*path, number), kind


def _tensor(argument: Any) -> torch.Tensor:
    # `triton.reinterpret` wraps a tensor.
    tensor = getattr(argument, "base", argument)
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"expected a tensor, got {type(argument).__name__}")
    if not tensor.is_cpu:
        raise ValueError(f"expected a CPU tensor, got one on {tensor.device}")
    return tensor


def _address(argument: Any) -> int:
    if isinstance(argument, torch.Tensor) and argument.is_cpu:
        return argument.data_ptr()
    return argument if isinstance(argument, int) else _tensor(argument).data_ptr()


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little", signed=True)


def _signed(number: int) -> int:
    return ctypes.c_int64(number).value


def _load_for_host(library: bytes, metadata: Any) -> _Launch:
    if not metadata.runs_on_host:
        raise RuntimeError(f"this machine can't run code for {metadata.target.arch}")
    launch = _native.TritonKernel(library, metadata.program_bytes).launch
    return lambda x, y, z, slots: launch(x, y, z, torch.get_num_threads(), slots)


def _load_for_hexagon(ttir: bytes, metadata: Any) -> _Launch:
    program, *_ = _native.compile_triton(parse(ttir.decode()), metadata.target.arch)
    runner = Runner(program, HVX_THREADS)
    return lambda x, y, z, slots: runner.run([0, x, y, z, *slots])


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        constants = getattr(source, "constants", {})
        self._leaves = [
            (path, kind.startswith("tensordesc"), kind)
            for path, kind in _leaves(tuple(source.signature.values()))
            if kind != "constexpr" and path not in constants
        ]
        on_hexagon = metadata.target.arch.startswith("hexagon")
        converters: dict[str, Callable[[Any], object]] = {
            "*": _tensor if on_hexagon else _address,
            "f": _bits,
            "b": _bits,
        }
        converters["u"] = _signed
        kinds = expand_signature([kind for *_, kind in self._leaves], None, None)
        self._converters = [converters.get(kind[0], operator.index) for kind in kinds]
        self._load = _load_for_hexagon if on_hexagon else _load_for_host
        self._metadata = metadata
        self._launch: _Launch | None = None

    def _flatten(self, arguments: tuple[Any, ...]) -> list[Any]:
        flat = []
        for path, is_descriptor, _ in self._leaves:
            value: Any = arguments
            for number in path:
                value = value[number]
            if is_descriptor:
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
        binary: bytes,
        packed_metadata: object,
        launch_metadata: object,
        on_enter: Callable[[object], None] | None,
        on_exit: Callable[[object], None] | None,
        *arguments: Any,
    ) -> None:
        x, y, z = map(operator.index, (x, y, z))
        if (x | y | z) >> 31:
            raise ValueError(f"a grid's sizes must be from 0 to 2**31 - 1, not {(x, y, z)}")
        if self._launch is None:
            self._launch = self._load(binary, self._metadata)
        slots = list(map(operator.call, self._converters, self._flatten(arguments)))
        if on_enter:
            on_enter(launch_metadata)
        self._launch(x, y, z, slots)
        if on_exit:
            on_exit(launch_metadata)
