"""The error of float32 functions, in units in the last place of the float64 result."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import linstock

FLOAT = torch.finfo(torch.float32)
DENORMAL = FLOAT.tiny * FLOAT.eps
FUNCTIONS = {
    "exp": torch.exp,
    "exp2": torch.exp2,
    "erf": torch.erf,
    "tanh": torch.tanh,
    "log": torch.log,
    "log2": torch.log2,
    "sin": torch.sin,
    "cos": torch.cos,
    "sigmoid": torch.sigmoid,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
}
# Sigmoid adds a sum's and a quotient's rounding to exp's error.
ULPS = {"exp": 2, "erf": 7, "tanh": 6, "log": 2, "sigmoid": 6, "gelu": 4, "gelu_tanh": 4}
ULPS |= {"exp2": 2, "log2": 3, "sin": 3, "cos": 3}


# x86-64-v2 has no FMA, so its polynomials round twice as often.
@pytest.fixture(params=["cpu", "x86-64-v2"])
def target(request):
    return request.param


@functools.cache
def compiled(name, target):
    x, shapes = torch.ones(9), ({0: Dim.DYNAMIC},)
    return linstock.compile(
        lambda x: FUNCTIONS[name](x), (x,), dynamic_shapes=shapes, target=target
    )


@functools.cache
def sweep():
    """Evenly spaced bit patterns, then evenly spaced values where the functions bend or end."""
    patterns = torch.arange(0, 0x7F800000, 4099, dtype=torch.int32).view(torch.float32)
    ranges = [(-1, 1), (-10, 10), (-105, -86), (87, 89.5)]
    return torch.cat([patterns, -patterns, *(torch.linspace(*ends, 250_001) for ends in ranges)])


def ulp(magnitude):
    return (magnitude.clamp(FLOAT.tiny, FLOAT.max).log2().floor().exp2() * FLOAT.eps).double()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_bound(name, target):
    x = sweep()
    actual, exact = compiled(name, target)(x), FUNCTIONS[name](x.double())
    # GELU's tail is 1 + erf times x, which cancels in eager too: its error is relative to x.
    unit = ulp(x.double().abs() if name.startswith("gelu") else exact.abs())
    errors = ((actual - exact).abs() / unit).nan_to_num(math.inf, math.inf)
    errors[(actual == exact.float()) | (actual.isnan() & exact.isnan())] = 0
    if name == "sigmoid":
        # Eager gives zero where exp(-x) overflows.
        errors[(actual == 0) & (-x).exp().isinf()] = 0
    worst = errors.argmax()
    assert errors[worst].item() <= ULPS[name], f"{errors[worst]:.2f} ulps at {x[worst]}"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values(name, target):
    magnitudes = [0.0, DENORMAL * 2, FLOAT.tiny / 4, FLOAT.tiny, 200.0, 1e10, math.inf, math.nan]
    x = torch.tensor([sign * magnitude for magnitude in magnitudes for sign in (1, -1)])
    # Eager's float32 GELU of infinity depends on which of its kernels runs.
    expected = FUNCTIONS[name](x.double()).float()
    # Whole vectors, then a remainder.
    for count in (len(x), 3):
        actual = torch.cat([compiled(name, target)(part) for part in x.split(count)])
        torch.testing.assert_close(
            actual, expected, rtol=ULPS[name] * FLOAT.eps, atol=0, equal_nan=True
        )
        numbers = ~expected.isnan()
        assert actual[numbers].signbit().tolist() == expected[numbers].signbit().tolist()


@pytest.mark.parametrize(
    ("name", "low", "high"), [("erf", -1, 1), ("tanh", -1, 1), ("sigmoid", 0, 1)]
)
def test_bounded_functions_reach_their_bounds_and_stay_within(name, low, high, target):
    y = compiled(name, target)(sweep())
    assert (y.min().item(), y.max().item()) == (low, high)
