"""One call as bytes, and its answer. `runtime/hexagon/runner.c` describes both."""

from __future__ import annotations

import dataclasses
import io
import math
import struct
from collections.abc import Sequence

import torch

from linstock import _runtime

HVX_THREADS = 4
# For each `linstock_status` after the first.
_ERRORS = (ValueError, IndexError, RuntimeError, MemoryError, TypeError)


@dataclasses.dataclass(frozen=True)
class Launch:
    site: int
    flops: int
    bytes: int
    ticks: tuple[int, ...]
    """For each thread: packets under the emulator, and microseconds on a device."""

    @property
    def seconds(self) -> float:
        return max(self.ticks) / 1e6


@dataclasses.dataclass(frozen=True)
class Answer:
    results: list[torch.Tensor]
    launches: list[Launch]


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}Q", *(number % 2**64 for number in numbers))


def encode_weights(weights: bytes) -> bytes:
    """The start of each job, which a device is sent only once."""
    return _words(len(weights)) + weights


class Job:
    def __init__(
        self, threads: int, vtcm_bytes: int, results: Sequence[_runtime.TensorSpec]
    ) -> None:
        self._machine, self._results = (threads, vtcm_bytes), results
        self._regions: list[tuple[torch.Tensor, bool]] = []
        self._slots: list[tuple[int, int]] = []

    def add_region(self, data: torch.Tensor, is_written: bool) -> int:
        """Takes a vector of bytes, and returns its number. The weights are number 0."""
        self._regions.append((data, is_written))
        return len(self._regions)

    def pass_pointer(self, region: int, offset: int = 0) -> None:
        self._slots.append((region, offset))

    def pass_weights(self) -> None:
        self.pass_pointer(0)

    def pass_number(self, number: int) -> None:
        self._slots.append((-1, number))

    def encode(self) -> bytes:
        parts = [_words(len(self._regions))]
        for data, is_written in self._regions:
            parts += [_words(is_written, data.numel()), data.numpy().tobytes()]
        parts += [_words(len(self._slots)), *(_words(*slot) for slot in self._slots)]
        parts += [_words(len(self._results))]
        parts += [_words(len(spec.shape), spec.element_bytes) for spec in self._results]
        return b"".join([*parts, _words(*self._machine)])

    def finish(self, answer: bytes, sites: Sequence[_runtime.Site]) -> Answer:
        """Raises the call's error, or updates the regions that it wrote."""
        stream = io.BytesIO(answer)

        def read(count: int) -> bytearray:
            if count < 0 or len(data := stream.read(count)) != count:
                raise RuntimeError("the answer from Hexagon was cut short")
            return bytearray(data)

        def words(count: int) -> tuple[int, ...]:
            return struct.unpack(f"<{count}q", read(8 * count))

        def tensor(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
            if data := read(math.prod(shape) * dtype.itemsize):
                return torch.frombuffer(data, dtype=dtype).view(shape).clone()
            return torch.empty(shape, dtype=dtype, device="cpu")

        launches = []
        while (site := words(1)[0]) >= 0:
            flops, moved = words(2)
            launches.append(Launch(site, flops, moved, words(HVX_THREADS)))
        status, site, length = words(3)
        message = read(length).decode()
        if status:
            lines = sites[site].lines if site >= 0 else []
            raise _ERRORS[status - 1](message + (f" (at {lines[0]})" if lines else ""))

        results = [
            tensor(words(len(spec.shape)), getattr(torch, spec.dtype)) for spec in self._results
        ]
        for data, is_written in self._regions:
            # Memory that was only read may not be writable.
            if is_written and not data.equal(new := tensor(data.shape, torch.uint8)):
                data.copy_(new)
        return Answer(results, launches)
