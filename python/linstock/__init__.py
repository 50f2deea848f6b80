"""An MLIR compiler for PyTorch models."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from linstock._errors import CompileError
from linstock._module import Module, OutputType

if TYPE_CHECKING:
    from linstock import fx

__all__ = ["CompileError", "Module", "OutputType", "fx"]


def __getattr__(name: str) -> ModuleType:
    # This imports PyTorch, which running a saved model does not need.
    if name == "fx":
        return importlib.import_module("linstock.fx")
    raise AttributeError(f"module 'linstock' has no attribute {name!r}")
