"""Arithmetic, comparisons, conversions and activations."""

import pytest
import torch
import torch.nn.functional as F

from helpers import assert_matches_eager
from ops.operands import DTYPES, FLOATS, INTEGERS, NAN, dynamic, edge_values, random

UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor isinf
isnan log log10 log1p log2 logical_not neg reciprocal relu round rsqrt sigmoid sign sin sinh sqrt
square tan tanh trunc"""


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int32], ids=str)
def test_unary(dtype):
    x = edge_values(dtype) if dtype.is_floating_point else torch.arange(-5, 6, dtype=dtype)
    assert_matches_eager(lambda x: {name: getattr(torch, name)(x) for name in UNARY.split()}, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_activations(dtype):
    def activations(x):
        plain = [F.elu, F.gelu, F.hardsigmoid, F.hardswish, F.hardtanh, F.leaky_relu, F.mish]
        plain += [F.relu6, F.silu, F.softplus]
        return [f(x) for f in plain], F.gelu(x, approximate="tanh"), F.dropout(x, training=False)

    assert_matches_eager(activations, torch.cat([random(40) * 3, torch.tensor([NAN])]).to(dtype))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_conversions(dtype):
    x = random(24, dtype=dtype)
    x = x * 40 if dtype.is_floating_point else x
    assert_matches_eager(lambda x: [x.to(other) for other in DTYPES], x)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_promotion_between_tensors(dtype):
    def combine(x, others):
        return [(x + y, x * y[0], x < y, torch.maximum(x, y)) for y in others]

    assert_matches_eager(combine, random(3, 5, dtype=dtype), [random(5, dtype=d) for d in DTYPES])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_promotion_with_numbers(dtype):
    def combine(x):
        return x + 3, x * 0.1, x + 0.1, x * True, x / 3, x >= 0.5, x[0] * 2.5, x.clamp(min=0.5)

    assert_matches_eager(combine, random(17, dtype=dtype))


def test_binary_at_the_edges():
    def combine(a, b):
        arithmetic = a + b, a - b, a * b, a / b, a // b, a % b, a.fmod(b), a**b, a.atan2(b)
        comparisons = a == b, a != b, a < b, a <= b, a > b, a >= b
        return arithmetic, comparisons, a.maximum(b), a.minimum(b), a.clamp(b, b + 1)

    assert_matches_eager(combine, edge_values()[:, None], edge_values())


def test_alpha_and_reflected_operands():
    def combine(a, b):
        return a.add(b, alpha=2), a.sub(b, alpha=0.5), 1 - a, 2 / a, 2**a, a.addcmul(a, b)

    assert_matches_eager(combine, random(4, 3), random(3))


def test_constant_powers():
    def powers(x, n):
        return [x**p for p in (-2, -1, -0.5, 0, 0.5, 1, 2, 3, 1.7)], [n**p for p in (0, 1, 5, 0.5)]

    assert_matches_eager(powers, edge_values(), torch.arange(-3, 4))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_division(dtype):
    def divide(a, b):
        return a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a / b, a // 3, a % 3

    a = torch.tensor([11, -11, 12, -12, 0, 127]).to(dtype)
    assert_matches_eager(divide, a[:, None], torch.tensor([4, -4, 1, -1, 7]).to(dtype))


def test_floor_division_just_under_a_whole_number():
    a, b = torch.tensor([2.0, 3.0, 4.0, 9.0]), torch.tensor([0.1, 0.3, 0.4, 0.6])
    assert_matches_eager(lambda a, b: a // b, a, b)


def test_integer_division_by_zero_raises():
    a = torch.tensor([6, 7])
    executable = assert_matches_eager(lambda a, b: a // b, a, torch.tensor([2, 3]))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        executable(a, torch.tensor([2, 0]))


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64], ids=str)
def test_logic(dtype):
    def combine(a, b):
        return a & b, a | b, a ^ b, ~a, a.logical_and(b), a.logical_or(b), a.logical_xor(b)

    assert_matches_eager(combine, random(19, dtype=dtype), random(19, dtype=dtype))


def test_selection():
    def select(mask, x, n):
        chosen = torch.where(mask, x, n), torch.where(mask, 1, 0.5), torch.where(mask, n, -1)
        return chosen, x.masked_fill(mask, -torch.inf), n.masked_fill(mask, 7)

    mask = random(3, 1, dtype=torch.bool)
    assert_matches_eager(select, mask, random(3, 4), random(3, 4, dtype=torch.int32))


def test_dynamic_sizes_broadcast_against_static_ones():
    assert_matches_eager(
        lambda a, b: a * b + a.shape[0],
        random(3, 1),
        random(4),
        dynamic_shapes=(dynamic(0), dynamic(0)),
        other_args=[(random(1, 1), random(9)), (random(5, 1), random(1))],
    )
