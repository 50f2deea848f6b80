"""The ONNX file that ONNX Runtime and OpenVINO both run.

ONNX has no state, so each buffer that the model writes is an extra input and an extra output.
The runtimes bind both to the same memory, which makes the update in place.
"""

import hashlib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from onnxscript import opset18 as op
from torch import Tensor, nn

from benchmarks.options import BUILD
from benchmarks.zoo import Workload

RESULT = "result"
# The first opset in which attention and RMS normalisation are single ops.
OPSET = 23


@dataclass(frozen=True)
class OnnxModel:
    path: Path
    inputs: dict[str, NDArray[Any]]
    updates: dict[str, str]
    """Maps each extra output to the input that it replaces."""


class _Stateless(nn.Module):
    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.model, self.state, self.count = workload.model, workload.state, len(workload.args)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        args, old = inputs[: self.count], inputs[self.count :]
        state = {name: tensor.clone() for name, tensor in zip(self.state, old, strict=True)}
        return torch.func.functional_call(self.model, state, args), *state.values()


def _index_copy(tensor: Any, dim: int, index: Any, source: Any) -> Any:
    """The exporter's own translation transposes the whole KV cache, there and back."""
    along_dim = [-1 if axis == dim else 1 for axis in range(len(source.shape))]
    indices = op.Expand(op.Reshape(index, along_dim), op.Shape(source))
    return op.ScatterElements(tensor, indices, source, axis=dim)


def _fingerprint(workload: Workload) -> str:
    """Changes with the model, its input shapes, and the code that defines or exports it."""
    packages = ["onnxscript", "timm", "torch", "torchvision", "transformers"]
    here = Path(__file__)
    sources = [here, here.parents[1] / "zoo.py", here.parents[1] / "llama.py"]
    parts = [
        repr(workload.model),
        *(str(arg.shape) for arg in workload.args),
        *map(metadata.version, packages),
        *map(Path.read_text, sources),
    ]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def export(workload: Workload, opset: int = OPSET) -> OnnxModel:
    """Exports the model, unless an earlier run has."""
    inputs = {f"input{i}": arg for i, arg in enumerate(workload.args)}
    inputs |= {f"old.{name}": workload.model.get_buffer(name) for name in workload.state}
    updates = {f"new.{name}": f"old.{name}" for name in workload.state}

    path = BUILD / "peers" / "onnx" / f"{_fingerprint(workload)}-{opset}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        torch.onnx.export(
            _Stateless(workload).eval(),
            tuple(tensor.clone() for tensor in inputs.values()),
            unfinished,
            input_names=list(inputs),
            output_names=[RESULT, *updates],
            opset_version=opset,
            custom_translation_table={torch.ops.aten.index_copy.default: _index_copy},
            external_data=False,
            verbose=False,
        )
        unfinished.rename(path)
    return OnnxModel(path, {name: tensor.numpy() for name, tensor in inputs.items()}, updates)
