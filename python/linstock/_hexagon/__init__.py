"""Runs Hexagon code: on a device if `ANDROID_SERIAL` names one, and otherwise under QEMU."""

from __future__ import annotations

import os
from collections.abc import Sequence

import torch

from linstock import _native
from linstock._hexagon.device import Device
from linstock._hexagon.emulator import Emulator
from linstock._hexagon.job import HVX_THREADS, Answer, Job, Launch, encode_weights

__all__ = ["HVX_THREADS", "Answer", "Device", "Launch", "Runner"]


class Runner:
    """A program, with its weights already packed. Each call is a process of its own."""

    def __init__(self, program: _native.Program, threads: int, packed: bytes = b"") -> None:
        self._signature = program.signature
        self._threads, self._vtcm_bytes = min(threads, HVX_THREADS), program.scratchpad_bytes
        weights = encode_weights(packed)
        machine = Device if os.environ.get("ANDROID_SERIAL") else Emulator
        self.machine = machine(program, weights)

    def call(self, tensors: Sequence[torch.Tensor]) -> Answer:
        """Calls a model, with arguments that have been checked.

        Those that it writes are contiguous, and are updated. A result that is one is left out.
        """
        (entry,) = self._signature.entries
        made = [spec for spec in entry.results if spec.input is None]
        job = Job(self._threads, self._vtcm_bytes, made)
        job.pass_weights()
        for tensor, spec in zip(tensors, entry.arguments, strict=True):
            dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
            data = dense.as_strided((dense.numel(),), (1,)).view(torch.uint8)
            job.pass_pointer(job.add_region(data, spec.is_written))
            for size, declared in zip(tensor.shape, spec.shape, strict=True):
                if declared < 0:
                    job.pass_number(size)
        try:
            return self._submit(job)
        except ValueError as error:
            named = zip(entry.arguments, tensors, strict=True)
            shapes = ", ".join(f"{spec.name}: {list(tensor.shape)}" for spec, tensor in named)
            raise ValueError(f"{error}; got {shapes}") from None

    def run(self, slots: Sequence[int | torch.Tensor]) -> Answer:
        """Runs an entry point that has no results. It may write anywhere in a tensor's storage."""
        job = Job(self._threads, self._vtcm_bytes, [])
        regions: dict[int, int] = {}
        for slot in slots:
            if not isinstance(slot, torch.Tensor):
                job.pass_number(slot)
                continue
            storage = slot.untyped_storage()
            if storage.data_ptr() not in regions:
                data = torch.empty(0, dtype=torch.uint8).set_(storage)
                regions[storage.data_ptr()] = job.add_region(data, is_written=True)
            job.pass_pointer(
                regions[storage.data_ptr()], int(slot.storage_offset()) * slot.itemsize
            )
        return self._submit(job)

    def _submit(self, job: Job) -> Answer:
        return job.finish(self.machine.run(job.encode()), self._signature.sites)
