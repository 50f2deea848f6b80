"""Variances and normalisations, on data that makes simple formulas lose their digits."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import linstock
from helpers import assert_matches_eager

EPS = torch.finfo(torch.float32).eps


def moments(x):
    return (
        x.var(1),
        x.std(),
        *torch.var_mean(x, 1, correction=0),
        *torch.std_mean(x, 1, keepdim=True),
    )


def exact_moments(x):
    """Eager is this accurate too, except in the variance of a whole tensor."""
    return tuple(moment.float() for moment in moments(x.double()))


@pytest.mark.parametrize("width", [7, 768, 50_001])
def test_constant_rows(width):
    def normalise(x):
        groups = F.group_norm(x[:, None], 1, eps=1e-12)
        return F.layer_norm(x, (width,), eps=1e-12), groups, x.var(1), x.std(1)

    x = torch.tensor([[0.7], [-1234.567], [1e-3]]).repeat(1, width)
    for result in linstock.compile(normalise, (x,))(x):
        assert not result.any()


@pytest.mark.parametrize(
    ("offset", "spread"), [(1e6, 1), (0, 1), (-3e4, 1e-2), (0, 1e17), (1e-15, 1e-17)]
)
@pytest.mark.parametrize("width", [5, 1000, 100_000])
def test_as_accurate_as_eager(offset, spread, width):
    x = offset + spread * (torch.randn(3, width) + 1)
    assert_close(linstock.compile(moments, (x,))(x), exact_moments(x), rtol=4 * EPS, atol=0)


@pytest.mark.parametrize("size", [1e25, 3e37, 1e-25, 1e-36])
def test_a_deviation_whose_square_is_out_of_range(size):
    x = torch.tensor([[size, -size, size / 3]] * 2).repeat(1, 20)
    assert_matches_eager(lambda x: torch.std_mean(x, 1), x, rtol=8 * EPS, atol=0)


def test_an_outlier_in_front():
    x = torch.randn(2, 4096)
    x[:, 0] = 1e4
    exact = F.layer_norm(x.double(), (4096,)).float()
    assert_close(
        linstock.compile(lambda x: F.layer_norm(x, (4096,)), (x,))(x),
        exact,
        rtol=4 * EPS,
        atol=1e-8,
    )


def test_a_sum_over_short_dimensions():
    x = torch.full((31, 2, 31, 16), 0.1)
    assert_matches_eager(lambda x: x.sum((0, 2)), x, rtol=6 * EPS, atol=0)


@pytest.mark.parametrize("output", ["torch", "tosa", "stablehlo"])
def test_other_outputs_need_no_float64(output):
    x = 1e6 + torch.randn(3, 100)
    module = linstock.fx.export_and_import(moments, x, output_type=output)
    assert "f64" not in str(module)
    run = (linstock.xla if output == "stablehlo" else linstock).compile(module)
    assert_close(run(x), exact_moments(x), rtol=8 * EPS, atol=0)
