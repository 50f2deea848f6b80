"""Compiled programs."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch

from linstock import _native
from linstock._convention import Convention, FunctionConvention, ModelConvention
from linstock._importer import Source, import_program
from linstock._module import Module
from linstock._tensors import as_capsule, as_tensor, from_capsule, refuse_overlap, write_back

T = TypeVar("T")
_PHASES = ("torch", "core", "linalg-on-tensors", "llvm", "asm")


def compile(  # noqa: A001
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
        self._state = [buffer.contiguous() for buffer in state]
        self._state_lock = threading.Lock()
        self._written = [i for i in range(len(arguments) - len(state)) if self._is_written[i]]
        # An IR function is pure: it returns the new values of what the model would write.
        self._returns_updates = convention is None
        self._convention = convention or FunctionConvention(self._names)

    def __repr__(self) -> str:
        return f"<linstock.Executable({', '.join(self._names)}) for {self._target}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        values = self._convention.flatten(args, kwargs)
        capsules, updates = self._invoke(_native.Executable.run, values)
        results = [*map(from_capsule, capsules), *updates]
        if values and not any(isinstance(value, torch.Tensor) for value in values):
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

    def _build(self, module: Module) -> _native.Program:
        return _native.Program.build(module._lowered("linalg-on-tensors")._native, self._target)

    def _invoke(
        self, method: Callable[[_native.Executable, list[object]], T], values: Sequence[Any]
    ) -> tuple[T, Sequence[torch.Tensor]]:
        """Returns what `method` does, and the updates that the caller is to be given."""
        if self._code is None:
            raise RuntimeError(f"this machine can't run code that is compiled for {self._target}")
        tensors = list(map(as_tensor, values, self._names, self._is_written))
        for i in self._written:
            if not self._returns_updates:
                refuse_overlap(tensors, i, self._names)
            if self._returns_updates or not tensors[i].is_contiguous() or tensors[i].is_neg():
                tensors[i] = tensors[i].clone(memory_format=torch.contiguous_format)

        if self._state:
            with self._state_lock:
                outcome = method(self._code, list(map(as_capsule, tensors + self._state)))
        else:
            outcome = method(self._code, list(map(as_capsule, tensors)))

        if self._returns_updates:
            return outcome, [tensors[i] for i in self._written]
        for i in self._written:
            write_back(values[i], tensors[i])
        return outcome, ()
