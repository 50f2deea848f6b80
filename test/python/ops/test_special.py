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
