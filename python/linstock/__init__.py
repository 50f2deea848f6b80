"""An MLIR compiler for PyTorch models."""

import importlib
from typing import TYPE_CHECKING, Any

from linstock._errors import CompileError
from linstock._module import Module, OutputType

if TYPE_CHECKING:
    from linstock import fx, torchscript
    from linstock import xla as xla
    from linstock._executable import Executable, compile

__all__ = ["CompileError", "Executable", "Module", "OutputType", "compile", "fx", "torchscript"]


def __getattr__(name: str) -> Any:
    # These import PyTorch, which running a saved model does not need.
    if name in ("fx", "torchscript", "xla"):
        return importlib.import_module(f"linstock.{name}")
    if name in ("Executable", "compile"):
        return getattr(importlib.import_module("linstock._executable"), name)
    raise AttributeError(f"module 'linstock' has no attribute {name!r}")
