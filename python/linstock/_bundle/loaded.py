"""Bundles that have been loaded. They work on NumPy arrays, and see tensors as those."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sys
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linstock import _runtime
from linstock._bundle import structure
from linstock._callable import NativeCallable, as_compiled, by_position
from linstock._forks import StateLock
from linstock._overlap import refuse_overlap
from linstock._profile import PROFILED_CALLS, Profile, measure_limits, summarize

Input = tuple[NDArray[Any], str]


class _Timing(NamedTuple):
    site: int
    flops: int
    bytes: int
    seconds: float


# The dtypes that NumPy lacks, and the integers that hold their bits.
HELD_AS = {"bfloat16": "int16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}


class _Site(NamedTuple):
    kernel: str
    lines: list[str]
    note: str = ""


def load(folder: str | os.PathLike[str], *, threads: int | None = None) -> Bundle:
    """Loads what `Executable.save` wrote. A bundle holds code, so it must be trusted."""
    if threads is None:
        torch = sys.modules.get("torch")
        threads = torch.get_num_threads() if torch else _runtime.count_processors()
    if not isinstance(threads, int) or not 1 <= threads <= 1024:
        raise ValueError(f"threads must be a whole number from 1 to 1024, not {threads!r}")
    Path(folder).stat()  # Raises the usual error if it is missing.
    return Bundle(_runtime.Bundle(folder, threads), threads)


class Bundle(NativeCallable):
    """Native code, called like the model that it came from. Made by `linstock.load`."""

    def __init__(self, native: _runtime.Bundle, threads: int) -> None:
        self._native, self._threads = native, threads
        self._manifest = json.loads(native.manifest)
        self._signature, self._python = self._manifest["signature"], self._manifest["python"]
        self._inputs = [spec for spec in self._signature["arguments"] if spec["role"] != "buffer"]
        self._draws = bool(self._inputs) and self._inputs[-1]["role"] == "seed"
        self._names = [spec["name"] for spec in self._inputs]
        # The runtime locks too, but a fork that waited there would hold the GIL.
        has_state = len(self._inputs) < len(self._signature["arguments"])
        self._state_lock = StateLock() if has_state else contextlib.nullcontext()

    def __repr__(self) -> str:
        return (
            f"<linstock bundle ({', '.join(self._names)}) for {self._manifest['target']['name']}>"
        )

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        outputs = self._run_flat(self._flatten(args, kwargs))
        if self._python is None:
            return outputs[0] if len(outputs) == 1 else tuple(outputs)
        return structure.unflatten(self._python["results"], iter(outputs))

    def profile(self, *args: Any, **kwargs: Any) -> Profile:
        """Times each kernel over several calls. The arguments and the state are not changed."""
        return self._profile(self._flatten(args, kwargs))

    def _run_flat(self, values: Sequence[Any]) -> list[Any]:
        # An IR function is pure: it returns the new values of what the model would write.
        is_pure = self._python is None
        inputs = self._prepare(values, copies_written=is_pure)
        with self._state_lock:
            made = zip(self._native.run(inputs), self._signature["results"], strict=True)
        results = [_view(data, shape, spec) for (data, shape), spec in made]
        for value, written, spec in zip(values, inputs, self._inputs, strict=False):
            if spec["is_written"] and is_pure:
                results.append(written)
            elif spec["is_written"]:
                _write_back(value, written)
        wrap = _to_tensor if any(map(_is_tensor, values)) else _to_array
        return [wrap(*result) for result in results]

    def _profile(self, values: Sequence[Any]) -> Profile:
        inputs = self._prepare(values, copies_written=True)
        with self._state_lock:
            timings = [self._native.profile(inputs) for _ in range(PROFILED_CALLS)]
        calls = [list(starmap(_Timing, call)) for call in timings]
        sites = [_Site(**site) for site in self._signature["sites"]]
        kernels = summarize(calls, sites, measure_limits(self._threads))
        return Profile(kernels, self._manifest["weight_bytes"], self._native.arena_bytes)

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        if self._python is not None:
            positional, keywords = self._python["arguments"]["items"]
            if len(args) != (count := len(positional["items"])):
                # The first release recorded only the names of the tensors.
                spellings = self._python.get(
                    "parameters", [structure.leading_names(positional, self._names)]
                )
                args, kwargs = as_compiled(spellings, count, (args, kwargs))
            return [
                *structure.flatten(positional, args, "args"),
                *structure.flatten(keywords, kwargs, "kwargs"),
            ]
        args, kwargs = by_position(self._names, (args, kwargs))
        if kwargs:
            expected = ", ".join(self._names)
            raise TypeError(
                f"expected the inputs ({expected}), got the keywords {', '.join(kwargs)}"
            )
        return list(args)

    def _prepare(self, values: Sequence[Any], copies_written: bool) -> list[Input]:
        if not len(self._inputs) - self._draws <= len(values) <= len(self._inputs):
            raise TypeError(f"expected the inputs ({', '.join(self._names)}), got {len(values)}")
        inputs = []
        for value, spec in zip(values, self._inputs, strict=False):
            array, dtype = _as_array(value, spec["name"])
            is_written = spec["is_written"]
            is_read_only = isinstance(value, np.generic | int) or not array.flags.writeable
            if is_written and not copies_written and is_read_only:
                raise ValueError(f"argument {spec['name']!r} is written, but it is read-only")
            dense = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
            inputs.append((dense.copy() if is_written and copies_written else dense, dtype))
        for position, spec in enumerate(self._inputs):
            if spec["is_written"] and not copies_written:
                refuse_overlap(values, position, self._names)
        # As for an executable, `torch.manual_seed` then makes a call repeatable.
        if self._draws and len(inputs) < len(self._inputs) and (torch := sys.modules.get("torch")):
            dtype = getattr(torch, self._inputs[-1]["dtype"])
            inputs.append(_as_array(torch.empty((), dtype=dtype, device="cpu").random_(), "seed"))
        return inputs


def _is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _as_array(value: Any, name: str) -> Input:
    """An array that shares its memory, and PyTorch's name for its dtype."""
    if _is_tensor(value):
        torch, dtype = sys.modules["torch"], str(value.dtype).removeprefix("torch.")
        if not value.is_cpu or value.layout is not torch.strided or value.is_nested:
            raise TypeError(f"argument {name!r}: expected a dense tensor on the CPU")
        plain = value.detach().resolve_conj().resolve_neg()
        held = plain.view(getattr(torch, HELD_AS[dtype])) if dtype in HELD_AS else plain
        return held.numpy(), dtype
    is_array = isinstance(value, np.ndarray | np.generic) or type(value) is int
    if is_array and (array := np.asarray(value)).dtype.kind in "biufc":
        return array, array.dtype.name
    raise TypeError(f"argument {name!r}: expected a tensor or a NumPy array of numbers")


def _view(data: NDArray[Any], shape: list[int], spec: dict[str, Any]) -> Input:
    held_as = HELD_AS.get(spec["dtype"], spec["dtype"])
    used = data[: math.prod(shape) * spec["element_bytes"]]
    return used.view(held_as).reshape(shape), spec["dtype"]


def _to_tensor(array: NDArray[Any], dtype: str) -> Any:
    torch = sys.modules["torch"]
    return torch.from_numpy(array).view(getattr(torch, dtype))


def _to_array(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    if dtype in HELD_AS:
        raise TypeError(f"a result is {dtype}, which NumPy lacks: pass PyTorch tensors")
    return array


def _write_back(value: Any, written: Input) -> None:
    address = written[0].ctypes.data
    if not _is_tensor(value):
        if value.ctypes.data != address:
            value[...] = written[0]
    elif value.data_ptr() != address:
        value.detach().copy_(_to_tensor(*written))
    else:
        sys.modules["torch"].autograd.graph.increment_version(value)
