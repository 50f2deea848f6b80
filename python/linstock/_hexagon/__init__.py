"""Runs Hexagon code: on a device if `ANDROID_SERIAL` names one, and otherwise under QEMU."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from linstock import _native
from linstock._arrays import Typed, as_dense
from linstock._hexagon.device import Device
from linstock._hexagon.emulator import Emulator
from linstock._hexagon.job import HVX_THREADS, Answer, Job, Launch, encode_weights
from linstock._profile import PROFILED_CALLS, Profile, summarize

if TYPE_CHECKING:
    import torch

__all__ = ["HVX_THREADS", "Answer", "Device", "Launch", "Runner"]


class Runner:
    """A program, with its weights already packed. Each call is a process of its own."""

    def __init__(self, program: _native.Program, threads: int, packed: bytes = b"") -> None:
        self._signature = program.signature
        self._threads, self._vtcm_bytes = min(threads, HVX_THREADS), program.scratchpad_bytes
        weights = encode_weights(packed)
        machine = Device if os.environ.get("ANDROID_SERIAL") else Emulator
        self.machine = machine(program, weights)

    def call(self, arrays: Sequence[Typed]) -> Answer:
        """Calls a model, with arguments that have been checked.

        Those that it writes are contiguous, and are updated. A result that is one is left out.
        """
        (entry,) = self._signature.entries
        made = [spec for spec in entry.results if spec.input is None]
        job = Job(self._threads, self._vtcm_bytes, made)
        job.pass_weights()
        named = list(zip(entry.arguments, (as_dense(typed)[0] for typed in arrays), strict=True))
        for spec, array in named:
            data = np.frombuffer(array.reshape(-1).data, np.uint8)
            job.pass_pointer(job.add_region(data, spec.is_written))
            for size, declared in zip(array.shape, spec.shape, strict=True):
                if declared < 0:
                    job.pass_number(size)
        try:
            return self._submit(job)
        except ValueError as error:
            shapes = ", ".join(f"{spec.name}: {list(array.shape)}" for spec, array in named)
            raise ValueError(f"{error}; got {shapes}") from None

    def run(self, slots: Sequence[int | torch.Tensor]) -> Answer:
        """Runs an entry point that has no results. It may write anywhere in a tensor's storage."""
        import torch

        job = Job(self._threads, self._vtcm_bytes, [])
        regions: dict[int, int] = {}
        for slot in slots:
            if not isinstance(slot, torch.Tensor):
                job.pass_number(slot)
                continue
            storage = slot.untyped_storage()
            if storage.data_ptr() not in regions:
                data = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
                regions[storage.data_ptr()] = job.add_region(data, is_written=True)
            job.pass_pointer(
                regions[storage.data_ptr()], int(slot.storage_offset()) * slot.itemsize
            )
        return self._submit(job)

    def profile(self, call: Callable[[], Answer]) -> Profile:
        if not isinstance(self.machine, Device):
            raise RuntimeError("an emulator has no timing: name a device in ANDROID_SERIAL")
        launches = [call().launches for _ in range(PROFILED_CALLS)]
        kernels = summarize(launches, self._signature.sites, (math.inf, math.inf))
        return Profile(kernels, self._signature.weight_bytes, 0)

    def _submit(self, job: Job) -> Answer:
        return job.finish(self.machine.run(job.encode()), self._signature.sites)
