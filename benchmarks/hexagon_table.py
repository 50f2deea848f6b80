"""Hexagon code against a build with no HVX, in packets. That leaves out stalls: it is not time."""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F

import linstock
from benchmarks.results import Packets
from linstock._arrays import as_array, to_tensor

TARGET = "hexagon-v73"
# The elements of one trip of a loop that is not a product: four registers of floats.
_TILE = 128


def _count(
    model: Callable[..., Any], args: tuple[Any, ...], target: str, threads: int
) -> list[int]:
    """The packets that each thread runs under QEMU."""
    runner = linstock.compile(model, args, target=target, threads=threads)._hexagon
    assert runner is not None
    with warnings.catch_warnings(action="ignore"):
        answer = runner.call([as_array(x, "input") for x in args])
    expected = model(*args)
    torch.testing.assert_close(to_tensor(*answer.results[0]), expected)
    return [sum(ticks) for ticks in zip(*(launch.ticks for launch in answer.launches), strict=True)]


def inner_loops(assembly: str) -> Iterator[str]:
    """The bodies of the innermost hardware loops that use HVX."""
    for body in re.findall(r"^\.LBB\w+:((?:(?!^\.LBB).)*?):endloop0", assembly, re.M | re.S):
        if re.search(r"\bv\d+", body):
            yield body


def _emulated(model: Callable[..., Any], *args: torch.Tensor) -> Packets:
    threads = _count(model, args, TARGET, 4)
    return Packets(
        scalar=sum(_count(model, args, f"{TARGET}-scalar", 1)),
        vector=sum(threads),
        busiest=max(threads) / sum(threads),
    )


def _read(of_width: Callable[[int], Callable[..., Any]], x: torch.Tensor) -> Packets:
    """Inner loops alone. For the scalar build, that is what rows of twice the length add."""
    assembly = linstock.compile(of_width(x.shape[1]), (x,), target=TARGET).ir("asm")
    short, long = (
        sum(_count(of_width(rows.shape[1]), (rows,), f"{TARGET}-scalar", 1))
        for rows in (x, x.repeat(1, 2))
    )
    return Packets(
        scalar=(long - short) / x.numel(),
        vector=sum(loop.count("{") for loop in inner_loops(assembly)) / _TILE,
    )


@torch.no_grad()
def count_packets() -> dict[str, Packets]:
    """By title."""
    generator = torch.Generator().manual_seed(0)

    def levels(*shape: int) -> torch.Tensor:
        return torch.randint(-128, 128, shape, dtype=torch.int8, generator=generator)

    weight, x = levels(256, 384), torch.randn(16, 1024, generator=generator)
    return {
        "int8 add, 512 Ki": _emulated(torch.add, levels(1 << 19), levels(1 << 19)),
        "int8 matmul, 128 x 256 x 384": _emulated(
            lambda a: torch._int_mm(a, weight), levels(128, 256)
        ),
        "f16 GELU": _read(lambda _: F.gelu, x.half()),
        "f32 GELU": _read(lambda _: F.gelu, x),
        "f16 RMS norm": _read(lambda width: torch.nn.RMSNorm(width).half(), x.half()),
    }
