"""The CPU as Triton sees a device."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from linstock._triton import NAME

if TYPE_CHECKING:
    import torch


class Event:
    """A launch returns when it is done, so an event is a reading of the clock."""

    def __init__(self, enable_timing: bool = True) -> None:
        self._seconds = 0.0

    def record(self) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: Event) -> float:
        return 1e3 * (end._seconds - self._seconds)


class Utilities:
    def load_binary(
        self, name: str, library: bytes, shared: int, device: str
    ) -> tuple[bytes, bytes, int, int, int]:
        """The module, the function, and counts of registers, spills and the most threads."""
        return library, library, 1, 0, sys.maxsize

    def unload_module(self, module: bytes) -> None:
        """The launcher owns the code."""

    def get_device_properties(self, device: object) -> dict[str, int]:
        import torch

        return {
            "multiprocessor_count": torch.get_num_threads(),
            "max_shared_mem": sys.maxsize,
            "max_num_regs": 64,
            "warpSize": 1,
        }


class Driver(DriverBase):
    utils = Utilities()

    def __init__(self, target: str = "cpu") -> None:
        from linstock._triton.launcher import Launcher

        self.launcher_cls = Launcher
        self._target = target

    @classmethod
    def is_active(cls) -> bool:
        """Triton never picks this driver by itself."""
        return False

    def get_current_target(self) -> GPUTarget:
        return GPUTarget(NAME, self._target, 1)

    def get_current_device(self) -> str:
        """Triton keeps a kernel's compiled forms apart by this."""
        return self._target

    def get_current_stream(self, device: object) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        import torch

        return torch.device("cpu")

    def map_python_to_cpp_type(self, ty: str) -> str:
        return "void*" if ty[0] == "*" else "double" if ty[0] in "fb" else "int64_t"

    def get_benchmarker(self) -> Callable[..., Any]:
        from triton.testing import do_bench

        return do_bench  # type: ignore[no-any-return]

    def get_device_interface(self) -> SimpleNamespace:
        return SimpleNamespace(Event=Event, synchronize=lambda: None)

    def get_empty_cache_for_benchmark(self) -> torch.Tensor:
        """Enough to empty the caches that cores have to themselves."""
        import torch

        return torch.empty(torch.get_num_threads() << 21, dtype=torch.uint8)

    def clear_cache(self, cache: torch.Tensor) -> None:
        cache.zero_()
