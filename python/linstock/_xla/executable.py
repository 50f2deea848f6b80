"""Calls a StableHLO program with PyTorch's, NumPy's or JAX's arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import torch
from numpy.typing import NDArray

from linstock import _native
from linstock._callable import by_position
from linstock._caller import Caller
from linstock._convention import Convention
from linstock._xla.primitive import call
from linstock._xla.program import Port, Program


class XlaExecutable(Caller):
    """Made by `linstock.xla.compile`. XLA compiles it once for each set of sizes."""

    def __init__(
        self,
        text: str,
        convention: Convention | None = None,
        state: Mapping[str, torch.Tensor] | None = None,
    ) -> None:
        self._program = Program(text)
        ports = self._program.arguments
        # Only the conformance tests give it state, whose arguments come just before any seed.
        self._state = [x.detach().clone() for x in (state or {}).values()]
        end = len(ports) - (bool(ports) and ports[-1].is_seed)
        self._input_count = end - len(self._state)
        super().__init__([*ports[: self._input_count], *ports[end:]], convention)
        self.weights: list[NDArray[Any]] = self._program.weights
        """The large constants, in order of first use."""
        self._on_device: list[Any] | None = None
        shapes = [port.shape for port in self._program.arguments]
        if not any(-1 in shape for shape in shapes):
            self._program.specialize(tuple(shapes))

    def __repr__(self) -> str:
        return f"<linstock.xla executable({', '.join(self._names)})>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """With JAX's arrays it is a JAX function, to which `weights` may give other weights."""
        weights = None if "weights" in self._convention.keywords else kwargs.pop("weights", None)
        if weights is not None or any(isinstance(x, jax.Array) for x in (*args, *kwargs.values())):
            args, kwargs = by_position(self._names, (args, kwargs))
            return self._call_from_jax(*args, **kwargs, weights=weights)
        return super().__call__(*args, **kwargs)

    def _call_from_jax(self, *args: Any, weights: Sequence[Any] | None = None) -> Any:
        program = self._program
        weights = self.weights if weights is None else weights
        if len(args) != len(program.arguments):
            raise TypeError(f"expected the arguments {', '.join(self._names)}, got {len(args)}")
        for port, array in zip(program.arguments, args, strict=True):
            fits = jax.dtypes.canonicalize_dtype(port.stored_as) == array.dtype
            _check(port, port.dtype if fits else array.dtype, array.shape)
        if [w.shape for w in weights] != [w.shape for w in self.weights]:
            raise ValueError("the weights must have the shapes of the executable's own")
        wide = [port.stored_as for port in program.results]
        wide += [array.dtype for array in (*args, *self.weights)]
        if any(jax.dtypes.canonicalize_dtype(dtype) != dtype for dtype in wide):
            raise TypeError("an argument, a result or a weight has 64 bits: set jax_enable_x64")
        code = program.specialize(tuple(array.shape for array in args))
        *results, status = call(*args, *weights, code=code)
        if not isinstance(status, jax.core.Tracer):
            program.raise_for(int(status))
        return results[0] if len(results) == 1 else tuple(results)

    def _execute(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        program, arrays = self._program, []
        tensors = [*tensors[: self._input_count], *self._state, *tensors[self._input_count :]]
        for port, tensor in zip(program.arguments, tensors, strict=True):
            tensor = tensor.detach().resolve_conj().resolve_neg()
            stored = torch.view_as_real(tensor) if tensor.is_complex() else tensor
            _check(port, tensor.dtype, stored.shape)
            bits = stored.view(torch.int16) if stored.dtype == torch.bfloat16 else stored
            arrays.append(bits.numpy().view(port.stored_as))
        code = program.specialize(tuple(array.shape for array in arrays))
        with jax.enable_x64(True):
            if self._on_device is None:
                self._on_device = jax.device_put(self.weights)
            *results, status = call(*arrays, *self._on_device, code=code)
        program.raise_for(int(status))

        # Copy all before any write: a result may share an argument's memory.
        outputs = list(map(_to_tensor, program.results, results))
        for port, output in zip(program.results, outputs, strict=True):
            if port.updates is not None:
                tensors[port.updates].copy_(output)
        return [o for port, o in zip(program.results, outputs, strict=True) if port.updates is None]


def _check(port: Port, dtype: object, shape: Sequence[int]) -> None:
    _native.check_type(port.name, port.dtype, port.shape, str(dtype).removeprefix("torch."), shape)


def _to_tensor(port: Port, result: Any) -> torch.Tensor:
    array = np.array(result)
    if port.dtype == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    tensor = torch.from_numpy(array)
    return torch.complex(tensor[..., 0], tensor[..., 1]) if "complex" in port.dtype else tensor
