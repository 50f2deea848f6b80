"""The entries of an executable, which take PyTorch's tensors."""

from __future__ import annotations

from typing import Any

import torch
from numpy.typing import NDArray

from linstock import _runtime
from linstock._arrays import as_array, as_dense, from_bytes, to_tensor
from linstock._caller import Caller
from linstock._convention import Convention
from linstock._hexagon import Answer, Runner
from linstock._profile import Profile
from linstock._session import Entry
from linstock._tensors import as_capsule, as_tensor, from_capsule


class CompiledEntry(Caller, Entry):
    _finds_overlap = True

    def __init__(
        self,
        session: _runtime.Session,
        signature: _runtime.Signature,
        index: int,
        threads: int,
        convention: Convention | None,
    ) -> None:
        Entry.__init__(self, session, signature, index, threads)
        returned = [(i, s.input) for i, s in enumerate(self._results) if s.input is not None]
        Caller.__init__(self, self._inputs, convention, returned)

    def profile(self, *args: Any, **kwargs: Any) -> Profile:
        values = self._convention.flatten(args, kwargs)
        tensors = list(map(as_tensor, values, self._names, self._is_shared))
        return self._profile_tensors(self._seeded(tensors))

    def _profile_tensors(self, tensors: list[torch.Tensor]) -> Profile:
        return self._profile_arrays(list(map(as_dense, map(as_array, tensors, self._names))))

    def _execute(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        made = self._session.run(self._index, list(map(as_capsule, tensors)))
        if not self._returned:
            return list(map(from_capsule, made))
        return self._with_returned([from_capsule(x) for x in made if x is not None], tensors)

    def _with_returned(
        self, made: list[torch.Tensor], tensors: list[torch.Tensor]
    ) -> list[torch.Tensor]:
        for result, position in self._returned:
            made.insert(result, tensors[position])
        return made


class ForeignEntry(CompiledEntry):
    """For a CPU that this one is not."""

    def __init__(self, target: str, *parts: Any) -> None:
        super().__init__(*parts)
        self._target = target

    def _execute(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        raise self._refusal()

    def _profile_tensors(self, tensors: list[torch.Tensor]) -> Profile:
        raise self._refusal()

    def _refusal(self) -> RuntimeError:
        return RuntimeError(f"this machine can't run code that is compiled for {self._target}")


class HexagonEntry(CompiledEntry):
    """The session checks each call and keeps the state, and the runner runs the code."""

    def __init__(self, runner: Runner, *parts: Any) -> None:
        super().__init__(*parts)
        self._runner = runner

    def _execute(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        made = [to_tensor(*result) for result in self._submit(self._session, tensors).results]
        return self._with_returned(made, tensors)

    def _profile_tensors(self, tensors: list[torch.Tensor]) -> Profile:
        return self._runner.profile(
            lambda: self._submit(self._session.fork(), list(map(_dense_copy, tensors)))
        )

    def _submit(self, session: _runtime.Session, tensors: list[torch.Tensor]) -> Answer:
        session.check(self._index, list(map(as_capsule, tensors)))
        arrays = list(map(as_array, tensors, self._names))
        if not (specs := self._signature.state):
            return self._runner.call(arrays)

        def call(pieces: list[NDArray[Any]]) -> Answer:
            state = [
                from_bytes(data, spec.shape, spec) for data, spec in zip(pieces, specs, strict=True)
            ]
            count = len(tensors) - self._draws
            return self._runner.call([*arrays[:count], *state, *arrays[count:]])

        return session.with_state(call)


def _dense_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)
