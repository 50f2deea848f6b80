"""`compile`, `run` and `bench`. PyTorch is imported only for what is not a bundle."""

import contextlib
import json
import statistics
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import linstock
from linstock._bundle.loaded import Bundle
from linstock._profile import Profile

_BENCH_SECONDS = 1.0


@contextlib.contextmanager
def _progress(step: str) -> Iterator[None]:
    print(f"{step}...", file=sys.stderr)
    start = time.perf_counter()
    yield
    print(f"{step}: {time.perf_counter() - start:.1f} s", file=sys.stderr)


def _is_exported(path: Path) -> bool:
    """`torch.save` writes archives too."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith(".json") for name in archive.namelist())


def _read_model(path: Path) -> Any:
    """An exported program, or a module."""
    path.open("rb").close()
    if path.suffix in (".mlir", ".mlirbc"):
        return linstock.Module._load(path)
    if path.suffix != ".pt2" or not _is_exported(path):
        raise ValueError(f"{str(path)!r} is not a .pt2 from torch.export.save, or an MLIR file")
    with _progress("Loading"):
        import torch

        return torch.export.load(path)


def compile_model(model: Path, emit: str, target: str, output: Path) -> None:
    source = _read_model(model)
    with _progress("Compiling"):
        if emit == "bundle":
            linstock.compile(source, target=target).save(output)
        elif emit in ("llvm", "asm"):
            output.write_text(linstock.compile(source, target=target).ir(emit), encoding="utf-8")
        else:
            is_ir = isinstance(source, linstock.Module)
            module = source if is_ir else linstock.fx.export_and_import(source)
            (module if emit == "raw" else module._lowered(emit)).save(output)


def _as_bundle(model: Path, threads: int | None) -> Bundle:
    if model.is_dir():
        return linstock.load(model, threads=threads)
    # What is mapped outlives its folder.
    with tempfile.TemporaryDirectory() as folder:
        compile_model(model, "bundle", "cpu", Path(folder))
        return linstock.load(folder, threads=threads)


def _read_inputs(paths: Sequence[Path]) -> list[NDArray[Any]]:
    arrays = []
    for path in paths:
        with path.open("rb") as file:
            try:
                arrays.append(np.lib.format.read_array(file))
            except (ValueError, EOFError) as error:
                raise ValueError(f"{str(path)!r} is not a whole .npy file: {error}") from None
    return arrays


def _make_up_input(spec: dict[str, Any]) -> NDArray[Any]:
    if -1 in spec["shape"] or spec["dtype"] == "bfloat16":
        raise ValueError(f"no input can be made up for {spec['name']!r}: pass .npy files")
    # Zero is in range as an index.
    is_float = spec["dtype"].startswith(("float", "complex"))
    return np.asarray(np.random.default_rng(0).random(spec["shape"]) * is_float, spec["dtype"])


def run_model(
    model: Path, inputs: Sequence[Path], threads: int | None, output: Path | None
) -> None:
    bundle = _as_bundle(model, threads)
    results = bundle._run_flat(_read_inputs(inputs))
    named: dict[str, Any] = {f"result{i}": array for i, array in enumerate(results)}
    if output is None:
        for name, array in named.items():
            print(f"{name}: {array.dtype}{list(array.shape)}\n{array}")
    else:
        with output.open("wb") as file:
            np.savez(file, **named)


def time_model(
    model: Path, inputs: Sequence[Path], threads: int | None, profile: bool, trace: Path | None
) -> None:
    bundle = _as_bundle(model, threads)
    arrays = _read_inputs(inputs) or list(map(_make_up_input, bundle._inputs))
    bundle._run_flat(arrays)
    times: list[float] = []
    deadline = time.perf_counter() + _BENCH_SECONDS
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        bundle._run_flat(arrays)
        times.append(time.perf_counter() - start)
    median, best = statistics.median(times) * 1e3, min(times) * 1e3
    print(f"median {median:.3f} ms, best {best:.3f} ms, {len(times)} calls")
    if profile or trace:
        kernels = bundle._profile(arrays)
        if profile:
            print(kernels)
        if trace:
            trace.write_text(json.dumps(_chrome_trace(kernels)), encoding="utf-8")


def _chrome_trace(profile: Profile) -> dict[str, Any]:
    """Each kernel's median time, end to end."""
    events, start = [], 0.0
    for kernel in profile.kernels:
        place = {"ph": "X", "pid": 0, "tid": 0, "ts": start, "dur": kernel.seconds * 1e6}
        details = {"GFLOP/s": kernel.gflops, "source": kernel.lines}
        events.append({"name": kernel.name, **place, "args": details})
        start += kernel.seconds * 1e6
    return {"traceEvents": events}
