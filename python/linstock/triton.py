"""Runs Triton kernels, as they are written, on CPU tensors."""

import triton
from triton.backends import Backend, backends
from triton.runtime import driver

from linstock import _native
from linstock._triton import NAME
from linstock._triton.compiler import Compiler
from linstock._triton.driver import Driver

__all__ = ["activate"]


def activate(target: str = "cpu") -> None:
    """Makes Triton compile for `target`, and launch on CPU tensors, from now on."""
    # PyTorch 2.13 brings an older Triton with it.
    if [int(part) for part in triton.__version__.split(".")[:2]] < [3, 8]:
        raise ImportError(
            f"Linstock needs Triton 3.8 or later, and this is {triton.__version__}: "
            "pip install 'linstock[triton]', which may upgrade PyTorch too"
        )
    _native.identify_target(target)
    # Triton skips entry points when TRITON_BACKENDS_IN_TREE is set.
    backends.setdefault(NAME, Backend(Compiler, Driver))
    driver.set_active(Driver(target))
