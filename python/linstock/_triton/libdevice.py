"""What `triton.language.extra.libdevice` stands for: CUDA's declarations, for any float."""

from typing import Any

from triton.language import core, sigmoid
from triton.language.extra.cuda import libdevice as _cuda

__all__ = ["sigmoid"]


def __getattr__(name: str) -> Any:
    function = getattr(_cuda, {"fast_tanhf": "tanh"}.get(name, name))
    if not core.is_builtin(function):
        return function

    def promoted(*arguments: Any, _semantic: Any = None) -> Any:
        tensors = [_semantic.to_tensor(argument) for argument in arguments]
        short = [x.dtype for x in tensors if x.dtype.is_fp16() or x.dtype.is_bf16()]
        wide = [_semantic.cast(x, core.float32) if x.dtype in short else x for x in tensors]
        result = function(*wide, _semantic=_semantic)
        return _semantic.cast(result, short[0]) if short and result.dtype.is_fp32() else result

    return core.builtin(promoted)
