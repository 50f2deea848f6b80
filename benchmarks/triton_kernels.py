"""Triton kernels, written as they would be for a GPU, and the functions that launch them."""

# mypy: disable-error-code="no-untyped-def, untyped-decorator"

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def add(x, y, total, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@triton.jit
def _gelu(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + at, mask=at < count).to(tl.float32)
    tl.store(target + at, 0.5 * x * (1 + tl.erf(x * 0.7071067811865476)), mask=at < count)


def gelu(x: Tensor) -> Tensor:
    y = torch.empty_like(x)
    _gelu[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel(), BLOCK=1024)
    return y


@triton.jit
def _softmax(source, target, width, BLOCK: tl.constexpr):
    start, columns = tl.program_id(0) * width, tl.arange(0, BLOCK)
    x = tl.load(source + start + columns, columns < width, -float("inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x))
    tl.store(target + start + columns, weights / tl.sum(weights), columns < width)


def softmax(x: Tensor) -> Tensor:
    y, (rows, width) = torch.empty_like(x), x.shape
    _softmax[(rows,)](x, y, width, BLOCK=triton.next_power_of_2(width))
    return y


@triton.jit
def _layer_norm(source, weight, bias, target, width, eps, BLOCK: tl.constexpr):
    start, columns = tl.program_id(0) * width, tl.arange(0, BLOCK)
    inside = columns < width
    x = tl.load(source + start + columns, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, x - tl.sum(x) / width, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred) / width + eps)
    y = centred * scale * tl.load(weight + columns, inside) + tl.load(bias + columns, inside)
    tl.store(target + start + columns, y, inside)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y, (rows, width) = torch.empty_like(x), x.shape
    _layer_norm[(rows,)](x, weight, bias, y, width, 1e-5, BLOCK=triton.next_power_of_2(width))
    return y


@triton.jit
def _rms_norm(source, weight, target, width, eps, BLOCK: tl.constexpr):
    start, columns = tl.program_id(0) * width, tl.arange(0, BLOCK)
    inside = columns < width
    x = tl.load(source + start + columns, inside, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(x * x) / width + eps)
    tl.store(target + start + columns, x * scale * tl.load(weight + columns, inside), inside)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    y, (rows, width) = torch.empty_like(x), x.shape
    _rms_norm[(rows,)](x, weight, y, width, 1e-5, BLOCK=triton.next_power_of_2(width))
    return y


@triton.jit
def _matmul(
    a, b, c, m, n, k, a_strides, b_strides,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    # Programs go down a group of rows before they go across, and share what they load of `b`.
    per_group = GROUP * tl.cdiv(n, BN)
    top = tl.program_id(0) // per_group * GROUP
    height = tl.minimum(tl.cdiv(m, BM) - top, GROUP)
    within = tl.program_id(0) % per_group
    rows = (top + within % height) * BM + tl.arange(0, BM)[:, None]
    columns = within // height * BN + tl.arange(0, BN)[None, :]
    steps = tl.arange(0, BK)
    a += rows % m * a_strides[0] + steps[None, :] * a_strides[1]
    b += steps[:, None] * b_strides[0] + columns % n * b_strides[1]
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, k, BK):
        left = tl.load(a, steps[None, :] < k - done, 0.0)
        right = tl.load(b, steps[:, None] < k - done, 0.0)
        total = tl.dot(left, right, total)
        a += BK * a_strides[1]
        b += BK * b_strides[0]
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


def matmul(a: Tensor, b: Tensor, blocks: tuple[int, int, int] = (128, 128, 64)) -> Tensor:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    grid = (triton.cdiv(m, blocks[0]) * triton.cdiv(n, blocks[1]),)
    _matmul[grid](a, b, c, m, n, k, a.stride(), b.stride(), *blocks, GROUP=4)
    return c


@triton.jit
def _attention(
    q, k, v, out, length, scale,
    CAUSAL: tl.constexpr, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
):  # fmt: skip
    features = tl.program_id(1) * length * D + tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    query = tl.load(q + rows * D + features, rows < length, 0.0)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    mass = tl.zeros((BM,), tl.float32)
    mixed = tl.zeros((BM, D), tl.float32)
    end = tl.minimum(length, (tl.program_id(0) + 1) * BM) if CAUSAL else length
    for first in range(0, end, BN):
        keys = first + tl.arange(0, BN)
        at, present = keys[:, None] * D + features, keys[:, None] < length
        scores = tl.dot(query, tl.load(k + at, present, 0.0).T) * scale
        visible = keys[None, :] <= (rows if CAUSAL else length - 1)
        scores = tl.where(visible, scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        mass = mass * decay + tl.sum(weights, 1)
        values = tl.load(v + at, present, 0.0)
        mixed = tl.dot(weights.to(values.dtype), values, mixed * decay[:, None])
        peak = higher
    tl.store(out + rows * D + features, mixed / mass[:, None], rows < length)


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    out, (batch, heads, length, width) = torch.empty_like(q), q.shape
    scale = width**-0.5 * 1.4426950408889634
    grid = (triton.cdiv(length, 128), batch * heads)
    _attention[grid](q, k, v, out, length, scale, causal, width, BM=128, BN=64)
    return out
