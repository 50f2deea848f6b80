"""Decompositions of PyTorch's fused attention for CPUs.

Its own gives the wrong second result, which the backward pass needs.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _widened(heads: int, *tensors: Tensor) -> list[Tensor]:
    """In the dtype that attention is computed in, with shared heads repeated."""
    dtype = torch.promote_types(tensors[0].dtype, torch.float32)
    return [
        x.to(dtype).unsqueeze(2).expand(-1, -1, heads // x.size(1), -1, -1).flatten(1, 2)
        for x in tensors
    ]


def _scores(q: Tensor, k: Tensor, is_causal: bool, mask: Tensor | None, scale: float) -> Tensor:
    scores = q @ k.mT * scale
    if is_causal:
        is_future = torch.arange(k.size(2)) > torch.arange(q.size(2)).unsqueeze(1)
        scores = scores.masked_fill(is_future, -torch.inf)
    return scores if mask is None else scores + mask


def _like(result: Tensor, model: Tensor, order: tuple[int, ...]) -> Tensor:
    """`result` in the dtype of `model`, with its dimensions in `order` in memory."""
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return result.to(model.dtype).permute(order).contiguous().permute(inverse)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    q, k, v = _widened(query.size(1), query, key, value)
    scores = _scores(q, k, is_causal, attn_mask, q.size(3) ** -0.5 if scale is None else scale)
    largest = scores.amax(-1, keepdim=True)
    # A row that may attend to nothing gives zeros.
    is_blind = largest == -torch.inf
    largest = largest.masked_fill(is_blind, 0)
    weights = (scores - largest).exp()
    total = weights.sum(-1, keepdim=True).masked_fill(is_blind, 1)
    order = torch._prims_common.compute_elementwise_output_logical_to_physical_perm(query)[0]
    log_total = (largest + total.log()).squeeze(-1)
    return _like(weights @ v / total, query, tuple(order)), _like(log_total, q, (0, 2, 1))


def _attention_backward(
    grad_out: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    q, k, v, output, grad = _widened(query.size(1), query, key, value, out, grad_out)
    scale = q.size(3) ** -0.5 if scale is None else scale
    weights = (_scores(q, k, is_causal, attn_mask, scale) - logsumexp.unsqueeze(-1)).exp()
    grad_scores = weights * (grad @ v.mT - (grad * output).sum(-1, keepdim=True)) * scale
    grads = (grad_scores @ k, query), (grad_scores.mT @ q, key), (weights.mT @ grad, value)
    return tuple(_like(g.unflatten(1, (x.size(1), -1)).sum(2), x, (0, 2, 1, 3)) for g, x in grads)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten._scaled_dot_product_flash_attention_for_cpu.default: _attention,
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default: _attention_backward,
}
