"""MLIR modules, and the phases that they are lowered through."""

from __future__ import annotations

import enum
import os
import shlex
import tempfile
from collections.abc import Sequence

from linstock import _native
from linstock._errors import CompileError


class OutputType(enum.Enum):
    """How far a program is lowered."""

    RAW = "raw"
    TORCH = "torch"
    LINALG_ON_TENSORS = "linalg-on-tensors"

    @classmethod
    def _missing_(cls, value: object) -> OutputType:
        for member in cls:
            if member.value == str(value).lower().replace("_", "-"):
                return member
        choices = ", ".join(member.value for member in cls)
        raise ValueError(f"{value!r} is not an output type; choose from {choices}")


class Module:
    """A program as MLIR. `str` gives all of it, weights included."""

    __module__ = "linstock"

    def __init__(self, native: _native.Module) -> None:
        self._native = native

    def __str__(self) -> str:
        return self._native.print()

    def __repr__(self) -> str:
        return f"<linstock.Module: {self._phase}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes bytecode if `path` ends in `.mlirbc`, and otherwise text."""
        self._native.save(os.fspath(path))

    @classmethod
    def _load(cls, path: str | os.PathLike[str]) -> Module:
        return cls(_native.Module.load(os.fspath(path)))

    @property
    def _phase(self) -> str:
        return next((d for d in ("torch", "core") if self._native.uses(d)), "linalg-on-tensors")

    def _lowered(self, phase: str, *, legal_ops: Sequence[str] = (), trace: bool = False) -> Module:
        """A copy, lowered to "torch", "core" or "linalg-on-tensors"."""
        # Lowering takes whole operators, so only those who stop at "torch" need them decomposed.
        options = f"decompose={str(phase == 'torch').lower()}"
        if known := list(filter(_native.has_schema, legal_ops)):
            options += f" backend-legal-ops={','.join(known)}"
        pipelines = {
            "torch": f"torch-lower-to-backend-contract{{{options}}}",
            "core": "torch-backend-to-core-pipeline",
            "linalg-on-tensors": "core-to-linalg-on-tensors-pipeline",
        }
        phases = list(pipelines)
        if phase not in phases:
            raise ValueError(f"{phase!r} is not a phase; choose from {', '.join(phases)}")
        current = self._phase
        if phases.index(phase) < phases.index(current):
            raise CompileError(f"a module that is at {current} can't be raised to {phase}")
        # The first and last steps leave alone what they have already lowered.
        steps = phases[0 if current == "torch" else 2 : phases.index(phase) + 1]
        native = self._native.clone()
        pipeline = ",".join(pipelines[step] for step in steps)
        try:
            native.run(pipeline, trace)
        except CompileError as error:
            raise CompileError(f"{error}{self._reproducer(pipeline)}") from None
        return Module(native)

    def _reproducer(self, pipeline: str) -> str:
        """Saves the module without its weights, and returns a note on how to repeat a failure."""
        try:
            with tempfile.NamedTemporaryFile(
                "w", prefix="linstock-", suffix=".mlir", delete=False, encoding="utf-8"
            ) as file:
                file.write(self._native.print(weights=False, locations=True))
        except OSError:
            return ""
        command = ["linstock-opt", f"--pass-pipeline=builtin.module({pipeline})", file.name]
        return f"\nnote: to repeat this, run: {shlex.join(command)}"
