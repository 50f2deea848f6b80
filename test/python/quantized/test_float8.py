"""8-bit floats are stored and converted."""

import pytest
import torch

import linstock
from helpers import assert_close_to_largest

DTYPES = [torch.float8_e4m3fn, torch.float8_e5m2]


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    actual, expected = actual.double(), expected.double()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
    assert (actual.signbit() == expected.signbit())[~expected.isnan()].all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_value_and_every_tie(dtype):
    def convert(narrow, wide):
        moved = torch.cat([narrow.view(16, 16).T.flatten(), narrow[:3]])
        return narrow.float(), narrow.bfloat16(), moved, wide.to(dtype), wide.half().to(dtype)

    narrow = torch.arange(256, dtype=torch.uint8).view(dtype)
    values = narrow.float().nan_to_num(0).sort().values
    ties = (values[1:] + values[:-1]) / 2
    beyond = torch.tensor([464, 465, 61439, 61440, 1e30, torch.inf, -torch.inf, torch.nan, 1e-40])
    wide = torch.cat(
        [values, ties, ties.nextafter(values[1:]), ties.nextafter(values[:-1]), beyond]
    )
    actual = linstock.compile(convert, (narrow, wide))(narrow, wide)
    for ours, eager in zip(actual, convert(narrow, wide), strict=True):
        assert_same(ours, eager)


@pytest.mark.parametrize("dtype", DTYPES)
def test_weights_stay_bytes_in_a_bundle(dtype, tmp_path):
    weight, scale = torch.randn(192, 128).to(dtype), torch.rand(192, 1)

    def product(x):
        return x.float() @ (weight.float() * scale).T, x[1:]

    x = torch.randn(5, 128).to(dtype)
    linstock.compile(product, (x,)).save(tmp_path)
    bundle = linstock.load(tmp_path)
    assert_close_to_largest(bundle(x)[0], product(x)[0], 1e-5)
    assert_same(bundle(x)[1], x[1:])
    assert bundle.profile(x).weight_bytes < 1.1 * weight.nbytes
