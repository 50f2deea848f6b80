"""Gradient operators whose decompositions in PyTorch give other types than its kernels do."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

aten = torch.ops.aten
Formula: TypeAlias = Callable[..., Any]


def _in_common_dtype(formula: Formula, grad: Tensor, other: Tensor, *rest: Any) -> Any:
    dtype = torch.result_type(grad, other)
    return formula(grad.to(dtype), other.to(dtype) if other.is_floating_point() else other, *rest)


def _in_dtype_of_input(formula: Formula, grad: Tensor, x: Tensor, *rest: Any) -> Any:
    return formula(grad, x, *rest).to(x.dtype)


def _with_absent_results(formula: Formula, *operands: Any) -> Any:
    results = zip(formula(*operands), operands[-1], strict=True)
    return tuple(result if is_wanted else None for result, is_wanted in results)


def _corrected(op: Any, correction: Formula) -> Formula:
    formula = torch._decomp.decomposition_table[op]
    # Fake tensors take their dtypes from a decomposition only if it has the name of PyTorch's.
    return functools.wraps(formula)(functools.partial(correction, formula))


DECOMPOSITIONS: dict[Any, Formula] = {
    op.default: _corrected(op.default, correction)
    for op, correction in {
        aten.mse_loss_backward: _in_dtype_of_input,
        aten.native_batch_norm_backward: _with_absent_results,
        aten.native_dropout_backward: _in_common_dtype,
        aten.smooth_l1_loss_backward: _in_dtype_of_input,
        aten.threshold_backward: _in_common_dtype,
    }.items()
}
