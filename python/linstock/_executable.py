"""Compiled programs."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from linstock import _native
from linstock._convention import Convention, FunctionConvention, ModelConvention
from linstock._importer import Source, import_program
from linstock._module import Module
from linstock._profile import Profile, summarize
from linstock._tensors import as_capsule, as_tensor, from_capsule, refuse_overlap, write_back

_PROFILED_CALLS = 9
_PHASES = ("torch", "core", "linalg-on-tensors", "llvm", "asm")


def compile(
    source: Source | Module | str | os.PathLike[str],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    target: str = "cpu",
    threads: int | None = None,
) -> Executable:
    """Compiles a model, a function, an exported program or an IR module to native code.

    `args`, `kwargs` and `dynamic_shapes` are `torch.export`'s. Weights are captured now.
    """
    if threads is None:
        threads = torch.get_num_threads()
    if not isinstance(threads, int) or not 1 <= threads <= 1024:
        raise ValueError(f"threads must be a whole number from 1 to 1024, not {threads!r}")
    if isinstance(source, str | os.PathLike):
        is_exported = os.fspath(source).endswith(".pt2")
        source = torch.export.load(source) if is_exported else Module._load(source)
    if isinstance(source, Module):
        return Executable(source, target, threads)
    program = import_program(source, args, kwargs, dynamic_shapes)
    return Executable(program.module, target, threads, ModelConvention(program), program.buffers)


class Executable:
    """Native code, called like the model that it came from. Made by `linstock.compile`."""

    __module__ = "linstock"

    def __init__(
        self,
        module: Module,
        target: str,
        threads: int,
        convention: Convention | None = None,
        state: Sequence[torch.Tensor] = (),
    ) -> None:
        self._target, self._threads = target, threads
        # Keeping the module itself would keep the model's weights alive beside our own.
        self._text = module._native.print(weights=False, locations=True)
        program = self._build(module)
        self._signature = program.signature
        self._code = program.load(threads) if program.runs_on_host else None
        arguments = self._signature.arguments
        self._names = [argument.name for argument in arguments]
        self._is_written = [argument.is_written for argument in arguments]
        self._draws = bool(arguments) and arguments[-1].is_seed
        self._state = [buffer.contiguous() for buffer in state]
        self._state_lock = threading.Lock()
        input_count = len(arguments) - len(state) - self._draws
        self._written = [i for i in range(input_count) if self._is_written[i]]
        # An IR function is pure: it returns the new values of what the model would write.
        self._returns_updates = convention is None
        self._is_shared = [written and not self._returns_updates for written in self._is_written]
        self._convention = convention or FunctionConvention(self._names, self._draws)

    def __repr__(self) -> str:
        return f"<linstock.Executable({', '.join(self._names)}) for {self._target}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        values = self._convention.flatten(args, kwargs)
        tensors = list(map(as_tensor, values, self._names, self._is_shared))
        writes = self._written or self._state
        results = self._run_with_writes(tensors, values) if writes else self._run(tensors)
        if values and values[0] is not tensors[0] and not any(map(torch.is_tensor, values)):
            return self._convention.unflatten([result.numpy() for result in results])
        return self._convention.unflatten(results)

    def ir(self, phase: str) -> str:
        """The program's text after a phase: torch, core, linalg-on-tensors, llvm or asm.

        Large weights are left out. `linstock.fx.export_and_import` gives a whole module.
        """
        if phase not in _PHASES:
            raise ValueError(f"{phase!r} is not a phase; choose from {', '.join(_PHASES)}")
        module = Module(_native.Module.parse(self._text, {}))
        if phase == "llvm":
            return self._build(module).llvm()
        if phase == "asm":
            return self._build(module).assembly()
        return str(module._lowered(phase))

    def profile(self, *args: Any, **kwargs: Any) -> Profile:
        """Times each kernel over several calls. The arguments and the state are not changed."""
        values = self._convention.flatten(args, kwargs)
        tensors = list(map(as_tensor, values, self._names, self._is_shared)) + self._state
        capsules = [
            as_capsule(tensor.clone() if is_written else tensor)
            for tensor, is_written in zip(self._seeded(tensors), self._is_written, strict=True)
        ]
        code = self._loaded()
        calls = [code.profile(capsules) for _ in range(_PROFILED_CALLS)]
        kernels = summarize(calls, self._signature.sites, self._threads)
        return Profile(kernels, self._signature.weight_bytes, code.arena_bytes)

    def _build(self, module: Module) -> _native.Program:
        return _native.Program.build(module._lowered("linalg-on-tensors")._native, self._target)

    def _loaded(self) -> _native.Executable:
        if self._code is None:
            raise RuntimeError(f"this machine can't run code that is compiled for {self._target}")
        return self._code

    def _seeded(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        """Adds the seed if it is missing. It comes from PyTorch's default generator."""
        if self._draws and len(tensors) < len(self._names):
            return [*tensors, torch.empty((), dtype=torch.int64, device="cpu").random_()]
        return tensors

    def _run(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        capsules = list(map(as_capsule, self._seeded(tensors)))
        return list(map(from_capsule, self._loaded().run(capsules)))

    def _run_with_writes(
        self, tensors: list[torch.Tensor], values: Sequence[Any]
    ) -> list[torch.Tensor]:
        for i in self._written:
            if not self._returns_updates:
                refuse_overlap(values, i, self._names)
            is_lazy = tensors[i].is_neg() or tensors[i].is_conj()
            if self._returns_updates or is_lazy or not tensors[i].is_contiguous():
                tensors[i] = tensors[i].clone(memory_format=torch.contiguous_format)
        with self._state_lock if self._state else contextlib.nullcontext():
            results = self._run(tensors + self._state)
        for i in self._written:
            if self._returns_updates:
                results.append(tensors[i])
            else:
                write_back(values[i], tensors[i])
        return results
