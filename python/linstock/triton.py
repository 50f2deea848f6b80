"""Runs Triton kernels, as they are written, on CPU tensors."""

from triton.backends import Backend, backends
from triton.runtime import driver

from linstock import _native
from linstock._triton import NAME
from linstock._triton.compiler import Compiler
from linstock._triton.driver import Driver

__all__ = ["activate"]


def activate(target: str = "cpu") -> None:
    """Makes Triton compile for `target`, and launch on CPU tensors, from now on."""
    _native.identify_target(target)
    # Triton skips entry points when TRITON_BACKENDS_IN_TREE is set.
    backends.setdefault(NAME, Backend(Compiler, Driver))
    driver.set_active(Driver(target))
