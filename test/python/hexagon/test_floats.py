"""The float contract. These run under the model of qfloat, which stops at a NaN or an infinity."""

import math
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import linstock
from benchmarks.hexagon_table import inner_loops
from helpers import assert_matches_eager

CHECKED = "hexagon-v73-checked"
INF = math.inf


def test_functions_are_accurate():
    def functions(x, positive):
        roots = positive.sqrt(), positive.rsqrt(), positive.log(), positive.log2()
        return x.exp(), x.exp2(), x.tanh(), x.erf(), x.sigmoid(), positive.flip(0) / x, *roots

    sizes = torch.logspace(-6, math.log10(8), 240)
    x, positive = torch.cat([sizes, -sizes]), torch.logspace(-30, 30, 480)
    executable = linstock.compile(functions, (x, positive), target=CHECKED)
    for ours, exact in zip(
        executable(x, positive), functions(x.double(), positive.double()), strict=True
    ):
        torch.testing.assert_close(ours.double(), exact, rtol=1.5e-6, atol=0)


def test_functions_take_any_argument():
    def functions(x):
        bounded = x.clamp(max=80)
        return bounded.exp(), x.tanh(), x.erf(), x.sqrt(), x.rsqrt(), x.log(), 3 / x, x.sigmoid()

    x = torch.tensor([0.0, -0.0, INF, -INF, 1e38, -1e38, 2e-38, 1, -1, 100, -100, 80])
    assert_matches_eager(functions, x, target=CHECKED, rtol=2e-5, atol=2e-38)


def test_exp_stops_at_the_largest_float():
    x = torch.tensor([88.7, 89, 1e30, INF])
    actual = linstock.compile(torch.exp, (x,), target=CHECKED)(x)
    torch.testing.assert_close(actual, x.exp().clamp(max=torch.finfo().max), rtol=1e-4, atol=0)


def test_comparing_rounding_and_converting_are_exact():
    def exact(x, y):
        tests = x < y, x <= y, x == y, x != y, x > y, x >= y, x.isnan(), x.isinf()
        rounded = x.floor(), x.ceil(), x.trunc(), x.round(), x.half(), x.bfloat16()
        return *tests, *rounded, x.abs(), -x, x.copysign(y), x.half().float()

    sizes = torch.tensor(
        [0, 1e-30, 0.49, 0.5, 0.75, 1, 1.5, 2.5, 65519, 65520, 8388607.5, 3e9, INF]
    )
    values = torch.cat([sizes, -sizes, torch.tensor([math.nan])])
    x, y = torch.cartesian_prod(values, values).T.contiguous()
    assert_matches_eager(exact, x, y, target=CHECKED, rtol=0, atol=0)


def test_a_quotient_that_is_cut_is_exact():
    y = torch.arange(1.0, 200)
    assert_matches_eager(lambda x, y: (x / y).trunc(), y * 3, y, target=CHECKED, rtol=0, atol=0)


@pytest.mark.parametrize("function", [F.gelu, torch.erf])
def test_erf_of_halves(function):
    x = torch.cat([torch.linspace(-6, 6, 1000), torch.logspace(-4, 4, 24)]).half()
    assert_matches_eager(function, x, target=CHECKED)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_masks(dtype):
    def masked(q, mask, logits):
        return (
            F.scaled_dot_product_attention(q, q, q, mask),
            F.scaled_dot_product_attention(q, q, q, is_causal=True),
            (logits / 0.7).softmax(-1),
            (logits * 2).log_softmax(-1),
            logits.masked_fill(logits > 1, -INF).amax(-1),
            torch.minimum(mask, logits) + 1,
            F.max_pool1d(logits - 9, 3, padding=1),
        )

    q = torch.randn(1, 1, 9, 8, dtype=dtype)
    mask = torch.zeros(9, 9, dtype=dtype).masked_fill(torch.rand(9, 9) < 0.4, -INF)
    logits = torch.randn_like(mask) + mask.fill_diagonal_(0)
    # This row may attend to nothing.
    mask[3] = -INF
    tolerance = 1e-5 if dtype == torch.float32 else 4e-3
    assert_matches_eager(masked, q, mask, logits, target=CHECKED, rtol=tolerance, atol=tolerance)


def test_the_model_stops_at_a_breach_of_the_contract():
    x = torch.ones(40)
    executable = linstock.compile(lambda x: x * x, (x,), target=CHECKED)
    torch.testing.assert_close(executable(x), x)
    x[7] = INF
    with pytest.raises(RuntimeError, match="a NaN or an infinity reached vector arithmetic"):
        executable(x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_inner_loops_are_all_hvx(dtype):
    def functions(x, y):
        return x.exp() + x.tanh(), x.erf() / y, y.rsqrt().floor().relu()

    x = torch.ones(4096, dtype=dtype)
    assembly = linstock.compile(functions, (x, x.clone()), target="hexagon-v79").ir("asm")
    loops = list(inner_loops(assembly))
    assert loops
    assert all("qf32" in loop for loop in loops)
    assert not re.search(r"\b(call|sf[a-z]+|convert_\w+|vextract)\b", "".join(loops))
    assert "lanes." not in assembly


def test_the_emulators_libm():
    """The target with no HVX calls the same functions, and is quicker to build."""

    def functions(x, unit, positive):
        of_any = "sin cos tan atan sinh cosh tanh asinh exp exp2 expm1 erf erfc floor ceil round"
        results = [getattr(torch, name)(x) for name in of_any.split()]
        results += [unit.asin(), unit.acos(), unit.atanh(), unit.log1p(), (positive + 1).acosh()]
        results += [positive.log(), positive.log2(), positive.log10(), x.atan2(unit), x.pow(unit)]
        return results, [x.sqrt(), x / positive, positive / unit, x.fmod(positive)]

    special = [0.0, -0.0, INF, -INF, math.nan, 1e22, -1e300, 5e-324, 1, -1, 2.5]
    x = torch.cat([torch.tensor(special, dtype=torch.float64), torch.randn(21).double() * 9])
    args = x, torch.linspace(-1, 1, 32).double(), torch.logspace(-300, 300, 32, dtype=x.dtype)
    close, exact = linstock.compile(functions, args, target="hexagon-v73-scalar")(*args)
    torch.testing.assert_close(close, functions(*args)[0], rtol=1e-12, atol=0, equal_nan=True)
    # NumPy's are exact, and PyTorch's are not.
    x, unit, positive = (tensor.numpy() for tensor in args)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            torch.stack(exact), [np.sqrt(x), x / positive, positive / unit, np.fmod(x, positive)]
        )


def test_a_quotient_that_is_kept_and_cut_is_exact():
    def parts(x):
        return (quotient := x / 41), quotient - quotient.floor()

    assert_matches_eager(parts, torch.arange(1.0, 201) * 41, target=CHECKED, rtol=0, atol=1e-6)
