"""Compiled programs."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import torch

from linstock import _native, _runtime
from linstock._bundle.writer import write_bundle
from linstock._caller import Caller
from linstock._convention import Convention, ModelConvention
from linstock._files import load_exported, suffix_of
from linstock._hexagon import HVX_THREADS, Device, Runner
from linstock._importer import Source, import_program
from linstock._module import Module
from linstock._options import CodeOptions
from linstock._profile import PROFILED_CALLS, Profile, measure_limits, summarize
from linstock._tensors import as_capsule, as_tensor, from_capsule

_PHASES = ("torch", "core", "linalg-on-tensors", "nests", "tiles", "llvm", "asm")


def compile(
    source: Source | Module | str | os.PathLike[str],
    args: Sequence[Any] | torch.Tensor = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    target: str = "cpu",
    threads: int | None = None,
    quantize: str | None = None,
    winograd: bool = True,
) -> Executable:
    """Compiles a model, a function, an exported program or an IR module to native code.

    `args`, `kwargs` and `dynamic_shapes` are `torch.export`'s. Weights are captured now.
    `quantize` stores the large ones as "f16", "bf16", "int8" or "int4". With
    `winograd=False`, no output of a 3x3 convolution is affected by values outside its window.
    """
    if threads is None:
        threads = HVX_THREADS if target.startswith("hexagon") else torch.get_num_threads()
    if not isinstance(threads, int) or not 1 <= threads <= 1024:
        raise ValueError(f"threads must be a whole number from 1 to 1024, not {threads!r}")
    options = CodeOptions(quantize, winograd)
    if isinstance(source, str | os.PathLike):
        source = load_exported(source) if suffix_of(source) == ".pt2" else Module._load(source)
    if isinstance(source, Module):
        if dynamic_shapes is not None:
            raise TypeError("the sizes of IR are already settled, so it takes no dynamic_shapes")
        executable = Executable(source, target, threads, options=options)
        if unknown := [name for name in kwargs or () if name not in executable._names]:
            raise TypeError(f"{unknown[0]!r} is not an argument of the entry function")
        return executable
    program = import_program(source, args, kwargs, dynamic_shapes)
    convention = ModelConvention(program)
    return Executable(program.module, target, threads, convention, program.buffers, options)


class Executable(Caller):
    """Native code, called like the model that it came from. Made by `linstock.compile`."""

    __module__ = "linstock"

    def __init__(
        self,
        module: Module,
        target: str,
        threads: int,
        convention: Convention | None = None,
        state: Sequence[torch.Tensor] = (),
        options: CodeOptions | None = None,
    ) -> None:
        self._target, self._threads, self._options = target, threads, options or CodeOptions()
        # Keeping the module itself would keep the model's weights alive beside our own.
        self._text = module._native.outline()
        program = self._build(module)
        self._signature = program.signature
        self._runs_here = program.runs_on_host
        self._library = None if program.is_hexagon else program.library()
        # For another machine, this code only packs the weights.
        self._code = program.load(self._library if self._runs_here else None, threads)
        self._hexagon = Runner(program, threads, self._code) if program.is_hexagon else None
        self._architecture = program.architecture
        self._features = program.select_features(_runtime.optional_features(self._architecture))
        super().__init__(self._signature.arguments, convention, state)

    def __repr__(self) -> str:
        return f"<linstock.Executable({', '.join(self._names)}) for {self._target}>"

    def ir(self, phase: str) -> str:
        """The program's text at torch, core, linalg-on-tensors, nests, tiles, llvm or asm.

        Large weights are left out. `linstock.fx.export_and_import` gives a whole module.
        """
        if phase not in _PHASES:
            raise ValueError(f"{phase!r} is not a phase; choose from {', '.join(_PHASES)}")
        module = Module(_native.Module.parse(self._text, {}))
        if phase == "nests":
            return _native.Program.nests(*self._recipe(module))
        if phase == "tiles":
            return self._build(module).tiles()
        if phase == "llvm":
            return self._build(module).llvm()
        if phase == "asm":
            return self._build(module).assembly()
        return str(module._lowered(phase))

    def profile(self, *args: Any, **kwargs: Any) -> Profile:
        """Times each kernel over several calls. The arguments and the state are not changed."""
        values = self._convention.flatten(args, kwargs)
        tensors = list(map(as_tensor, values, self._names, self._is_shared)) + self._state
        tensors = [
            tensor.clone() if is_written else tensor
            for tensor, is_written in zip(self._seeded(tensors), self._is_written, strict=True)
        ]
        if self._hexagon:
            if not isinstance(self._hexagon.machine, Device):
                raise RuntimeError("an emulator has no timing: name a device in ANDROID_SERIAL")
            launches = [self._hexagon.call(tensors).launches for _ in range(PROFILED_CALLS)]
            kernels = summarize(launches, self._signature.sites, (math.inf, math.inf))
            return Profile(kernels, self._signature.weight_bytes, 0)
        code, capsules = self._loaded(), list(map(as_capsule, tensors))
        calls = [code.profile(capsules) for _ in range(PROFILED_CALLS)]
        kernels = summarize(calls, self._signature.sites, measure_limits(self._threads))
        return Profile(kernels, self._signature.weight_bytes, code.arena_bytes)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a bundle, which `linstock.load` and the C API run with no PyTorch or LLVM.

        It holds the state as it is now. A save that fails leaves an earlier bundle there whole.
        """
        if self._library is None:
            raise ValueError(f"a bundle is for a CPU, and this is compiled for {self._target}")
        signature = self._signature
        inputs = len(signature.arguments) - len(self._state) - self._draws
        roles = ["input"] * inputs + ["buffer"] * len(self._state) + ["seed"] * self._draws
        fields = {
            "target": {
                "name": self._target,
                "architecture": self._architecture,
                "features": self._features,
            },
            "weight_bytes": signature.weight_bytes,
            "signature": {
                "arguments": list(map(_describe, signature.arguments, roles)),
                "results": [_describe(spec, "output") for spec in signature.results],
                "is_parallel": signature.is_parallel,
                "sites": list(map(_describe_site, signature.sites)),
            },
            "python": self._convention.describe(),
        }
        with self._state_lock:
            state = [x.reshape(-1).view(torch.uint8).numpy().tobytes() for x in self._state]
        tensors = {
            "weights": self._code.weights(),
            **{f"state.{i}": x for i, x in enumerate(state)},
        }
        write_bundle(Path(folder), fields, self._library, tensors)

    def _build(self, module: Module) -> _native.Program:
        return _native.Program.build(*self._recipe(module))

    def _recipe(self, module: Module) -> tuple[_native.Module, str, bool, str]:
        linalg = module._lowered("linalg-on-tensors")._native
        return linalg, self._target, self._options.winograd, self._options.quantize or ""

    def _loaded(self) -> _native.Executable:
        if not self._runs_here:
            raise RuntimeError(f"this machine can't run code that is compiled for {self._target}")
        return self._code

    def _execute(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        if self._hexagon:
            return self._hexagon.call(tensors).results
        return list(map(from_capsule, self._loaded().run(list(map(as_capsule, tensors)))))


def _describe_site(site: _native.Site) -> dict[str, Any]:
    """A bundle travels, so it names files without this machine's folders."""
    described = {"kernel": site.kernel, "lines": [PurePath(line).name for line in site.lines]}
    return described | ({"note": site.note} if site.note else {})


def _describe(spec: _native.TensorSpec, role: str) -> dict[str, Any]:
    keys = ("name", "dtype", "element_bytes", "shape", "is_written")
    return {"role": role, **{key: getattr(spec, key) for key in keys}}
