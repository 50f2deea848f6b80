"""Special functions, bit shifts, integer powers, and floats that follow from sizes."""

import math

import pytest
import torch

from helpers import assert_matches_eager
from ops.operands import dynamic, edge_values, random


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_gamma_and_inverse_erf(dtype):
    extremes = torch.tensor([1e-30, 2.0, 1e30, 1 - 1e-7, -3.0, 2e-3], dtype=dtype)
    x = torch.cat([edge_values(dtype), extremes, random(99, dtype=dtype) * 4])
    assert_matches_eager(lambda x: (x.lgamma(), x.digamma(), x.erfinv()), x)


def test_relatives_of_erf_and_bessel():
    far = [1e-300, 1e-20, 1 - 1e-12, 19.9, 20.1, 49.0, 51.0, 600.0, -26.0, -27.0]
    x = torch.cat([edge_values(torch.float64), torch.tensor(far, dtype=torch.float64)])
    s = torch.special
    assert_matches_eager(
        lambda x: (s.ndtri(x), s.erfcx(x), s.i0e(x), x.i0(), s.log_ndtr(x)), x, rtol=1e-12
    )


def test_zeta_and_polygamma():
    s = torch.tensor([-1.0, 0.5, 1.0, 1.001, 2.0, 2.5, 3.0, 40.0], dtype=torch.float64)
    q = torch.tensor([-30.3, -2.0, -0.25, 0.0, 1e-3, 0.5, 1.0, 9.5, 1e4], dtype=torch.float64)
    assert_matches_eager(
        lambda s, q: (torch.special.zeta(s[:, None], q), q.polygamma(2), q.polygamma(5)),
        s,
        q,
        rtol=1e-11,
    )


def test_incomplete_gamma():
    values = [math.nan, -1, 0, 1e-5, 0.3, 1, 1.99, 2, 2.5, 9, 11, 50, 990, 1000, 1e6, math.inf]
    x = torch.tensor(values, dtype=torch.float64)
    # Eager flushes denormal results to zero.
    assert_matches_eager(
        lambda a, x: (a.igamma(x), a.igammac(x)), x[:, None].clone(), x, rtol=1e-8, atol=1e-308
    )


def test_pairs_of_edge_values():
    def combine(a, b):
        return a.hypot(b), a.copysign(b), a.fmax(b), a.fmin(b), a.signbit()

    assert_matches_eager(combine, edge_values()[:, None], edge_values())


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int64])
def test_integer_shifts_and_powers(dtype):
    a = torch.tensor([-128, -3, -1, 0, 1, 2, 7, 127]).to(dtype)[:, None]
    b = torch.tensor([-2, -1, 0, 1, 5, 7, 8, 63, 64, 101]).to(dtype)
    assert_matches_eager(lambda a, b: (a << b, a >> b, a << 2, a**b, 2**b), a, b)


def test_float_arithmetic_on_sizes():
    def scale(x):
        rows, columns = x.shape
        halves = x.new_ones(math.ceil(rows / 2), math.trunc(columns * 1.5))
        return x * columns**-0.5, x.half() + rows / columns, x / (0.5 * rows + 1), halves

    assert_matches_eager(
        scale, random(4, 6), dynamic_shapes=(dynamic(0, 1),), other_args=[(random(7, 3),)]
    )
