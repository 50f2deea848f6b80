"""Where the time of a call goes."""

from __future__ import annotations

import dataclasses
import functools
import statistics
from collections.abc import Sequence
from typing import Protocol

from linstock import _runtime
from linstock._notebook import profile_html
from linstock._origins import without_folders

PROFILED_CALLS = 9


class Timing(Protocol):
    @property
    def site(self) -> int: ...
    @property
    def flops(self) -> int: ...
    @property
    def bytes(self) -> int: ...
    @property
    def seconds(self) -> float: ...


class Site(Protocol):
    @property
    def kernel(self) -> str: ...
    @property
    def lines(self) -> Sequence[str]: ...
    @property
    def note(self) -> str: ...


@dataclasses.dataclass(frozen=True)
class KernelProfile:
    """One launch of a kernel. Launches that share code have the same name."""

    name: str
    seconds: float
    gflops: float
    gigabytes_per_second: float
    """Counting each byte that it reads or writes once."""
    share_of_limit: float
    """Of the FMA peak or the memory bandwidth, whichever is nearer. Caches can take it past 1."""
    lines: tuple[str, ...]
    """The Python lines that it came from, each as "file:line", or its ONNX nodes."""
    note: str = ""
    """For a product of narrow numbers: their formats, and its instruction or why it has none."""


@dataclasses.dataclass(frozen=True)
class Profile:
    """The kernels of a call, in the order that they ran. Prints as a table."""

    kernels: tuple[KernelProfile, ...]
    weight_bytes: int
    arena_bytes: int

    @property
    def seconds(self) -> float:
        return sum(kernel.seconds for kernel in self.kernels)

    def __repr__(self) -> str:
        rows = [f"{'kernel':<24}{'ms':>9}{'GFLOP/s':>9}{'GB/s':>8}{'limit':>7}  source"]
        for kernel in self.kernels:
            source = " ".join(without_folders(line) for line in kernel.lines)
            source += f"  ({kernel.note})" if kernel.note else ""
            rows.append(
                f"{kernel.name:<24}{kernel.seconds * 1e3:9.3f}{kernel.gflops:9.1f}"
                f"{kernel.gigabytes_per_second:8.1f}{kernel.share_of_limit:7.0%}  {source}"
            )
        memory = f"weights {self.weight_bytes / 1e6:.1f} MB, arena {self.arena_bytes / 1e6:.1f} MB"
        return "\n".join([*rows, f"{'total':<24}{self.seconds * 1e3:9.3f}  {memory}"])

    def _repr_html_(self) -> str:
        return profile_html(self)


measure_limits = functools.cache(_runtime.measure_limits)


def summarize(
    calls: Sequence[Sequence[Timing]],
    sites: Sequence[Site],
    limits: tuple[float, float],
) -> tuple[KernelProfile, ...]:
    """Takes each launch's median time over several calls."""
    peak_gflops, peak_gigabytes = limits
    kernels = []
    for timings in zip(*calls, strict=True):
        seconds = max(statistics.median(timing.seconds for timing in timings), 1e-9)
        gflops, gigabytes = timings[0].flops / seconds / 1e9, timings[0].bytes / seconds / 1e9
        share = max(gflops / peak_gflops, gigabytes / peak_gigabytes)
        site = sites[timings[0].site]
        kernels.append(
            KernelProfile(
                site.kernel, seconds, gflops, gigabytes, share, tuple(site.lines), site.note
            )
        )
    return tuple(kernels)
