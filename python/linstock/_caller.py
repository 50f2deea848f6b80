"""What it means to call a compiled program, whatever runs it."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Sequence
from typing import Any, Protocol

import torch

from linstock._callable import NativeCallable
from linstock._convention import Convention, FunctionConvention
from linstock._forks import StateLock
from linstock._overlap import refuse_overlap
from linstock._tensors import as_tensor, write_back


class Argument(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> str: ...
    @property
    def is_written(self) -> bool: ...
    @property
    def is_seed(self) -> bool: ...


class Caller(NativeCallable):
    """Takes care of structure, NumPy arrays, state, the seed, and writes to arguments."""

    def __init__(
        self,
        arguments: Sequence[Argument],
        convention: Convention | None,
        state: Sequence[torch.Tensor],
    ) -> None:
        self._names = [argument.name for argument in arguments]
        self._is_written = [argument.is_written for argument in arguments]
        self._draws = bool(arguments) and arguments[-1].is_seed
        self._seed_dtype = getattr(torch, arguments[-1].dtype) if self._draws else None
        self._state = [buffer.contiguous() for buffer in state]
        self._state_lock = StateLock()
        input_count = len(arguments) - len(state) - self._draws
        self._written = [i for i in range(input_count) if self._is_written[i]]
        # An IR function is pure: it returns the new values of what the model would write.
        self._returns_updates = convention is None
        self._is_shared = [written and not self._returns_updates for written in self._is_written]
        self._convention = convention or FunctionConvention(self._names, self._draws)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = self._convention.flatten(args, kwargs)
        tensors = list(map(as_tensor, values, self._names, self._is_shared))
        writes = self._written or self._state
        try:
            results = self._run_with_writes(tensors, values) if writes else self._run(tensors)
        except RuntimeError as error:
            # This is how PyTorch fails to make a contiguous copy of an argument.
            if "can't allocate memory" in str(error):
                raise MemoryError(str(error)) from None
            raise
        if self._convention.resized:
            self._resize(values, results)
        if values and values[0] is not tensors[0] and not any(map(torch.is_tensor, values)):
            return self._convention.unflatten([result.numpy() for result in results])
        return self._convention.unflatten(results)

    @abc.abstractmethod
    def _execute(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        """Returns the outputs, and updates in place the arguments that the program writes."""

    def _resize(self, values: Sequence[Any], results: list[torch.Tensor]) -> None:
        """Moves the last results into the arguments that the model resizes, as `out=` does."""
        for position in reversed(self._convention.resized):
            if not isinstance(values[position], torch.Tensor):
                raise TypeError(f"argument {self._names[position]!r} is resized: pass a tensor")
            result = results.pop()
            with torch.no_grad():
                values[position].resize_(result.shape).copy_(result)

    def _seeded(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        """Adds the seed if it is missing. It comes from PyTorch's default generator."""
        if self._draws and len(tensors) < len(self._names):
            return [*tensors, torch.empty((), dtype=self._seed_dtype, device="cpu").random_()]
        return tensors

    def _run(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        return self._execute(self._seeded(tensors) if self._draws else tensors)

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
