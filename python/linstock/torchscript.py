"""TorchScript programs as IR, for other compilers."""

from collections.abc import Sequence
from typing import Any

from linstock._importer.environment import exclusive
from linstock._importer.legal import legal_op_names
from linstock._module import Module, OutputType, narrowing_options
from linstock._script import Source, import_script

__all__ = ["compile"]


def compile(
    model: Source,
    example_args: Any,
    output_type: str | OutputType = "torch",
    use_tracing: bool = False,
    backend_legal_ops: Sequence[str] | None = None,
    *,
    dynamic_shapes: Any = None,
    narrow_i64: bool = False,
    narrow_f64: bool = False,
) -> Module:
    """Scripts or traces a model if need be, and lowers it to `output_type`.

    Args:
        model: An `nn.Module`, a function, either one as TorchScript, or a file from
            `torch.jit.save`.
        example_args: A tensor, or the arguments. Those that are not tensors become constants.
        output_type: "raw", "torch", "linalg-on-tensors", "tosa" or "stablehlo".
        use_tracing: Traces a model that is not TorchScript yet, in place of scripting it.
        backend_legal_ops: Operators that are not decomposed, such as "aten.layer_norm".
        dynamic_shapes: As for `torch.export.export`: `({0: torch.export.Dim("batch")},)`.
        narrow_i64: Has TOSA use 32-bit integers for those of 64 bits, arguments and results too.
        narrow_f64: The same for floats.

    Raises:
        CompileError: If the model can't be scripted, traced or lowered.
    """
    phase = OutputType(output_type)
    options = narrowing_options(phase, narrow_i64=narrow_i64, narrow_f64=narrow_f64)
    legal_ops = legal_op_names(backend_legal_ops)
    args = tuple(example_args) if isinstance(example_args, list | tuple) else (example_args,)
    with exclusive:
        module = import_script(model, args, dynamic_shapes, use_tracing)
    if phase is OutputType.RAW:
        return module
    return module._lowered(phase.value, legal_ops=legal_ops, options=options)
