"""ONNX models as IR, and Linstock as an `onnx.backend.base.Backend`. This imports no PyTorch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from linstock._module import Module, OutputType, narrowing_options
from linstock._onnx.backend import Backend
from linstock._onnx.executable import import_raw
from linstock._onnx.files import OnnxSource

__all__ = ["import_model", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device


def import_model(
    source: OnnxSource,
    output_type: str | OutputType = "torch",
    *,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    narrow_i64: bool = False,
    narrow_f64: bool = False,
) -> Module:
    """Reads a model, and lowers it to `output_type`.

    Args:
        source: A `.onnx` file or an `onnx.ModelProto`.
        output_type: "raw", "torch", "linalg-on-tensors", "tosa" or "stablehlo". The first has
            ONNX's own operators.
        args: Example inputs, which fix their sizes. `kwargs` are the same, by name.
        narrow_i64: Has TOSA use 32-bit integers for those of 64 bits, arguments and results too.
        narrow_f64: The same for floats.

    Raises:
        CompileError: If the model can't be read or lowered.
    """
    phase = OutputType(output_type)
    options = narrowing_options(phase, narrow_i64=narrow_i64, narrow_f64=narrow_f64)
    module = import_raw(source, args, kwargs)
    return module if phase is OutputType.RAW else module._lowered(phase.value, options=options)
