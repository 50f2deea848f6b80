"""Transposed convolution, pooling with indices, and resampling."""

import pytest
import torch
import torch.nn.functional as F

from helpers import assert_matches_eager
from ops.operands import INF, NAN, dynamic, random


@pytest.mark.parametrize(
    ("shape", "weight", "options"),
    [
        ((2, 3, 7), (3, 2, 4), {"stride": 3, "padding": 2, "output_padding": 2}),
        ((2, 6, 4, 5), (6, 2, 3, 2), {"stride": (2, 1), "dilation": (1, 2), "groups": 3}),
        ((4, 3, 3), (4, 1, 2, 2), {"stride": 3, "output_padding": 1, "groups": 4}),
        ((1, 2, 3, 2, 4), (2, 3, 2, 3, 2), {"stride": 2, "padding": (0, 1, 1)}),
    ],
)
def test_transposed_convolution(shape, weight, options):
    convolve = getattr(F, f"conv_transpose{len(weight) - 2}d")
    bias = random(weight[1] * options.get("groups", 1))
    assert_matches_eager(
        lambda x, w, b: convolve(x, w, b, **options), random(*shape), random(*weight), bias
    )


def test_transposed_convolution_of_any_size():
    assert_matches_eager(
        torch.nn.ConvTranspose2d(3, 5, 4, stride=2, padding=1),
        random(2, 3, 4, 5),
        dynamic_shapes=(dynamic(0, 2, 3),),
        other_args=[(random(3, 3, 9, 2),)],
    )


def test_max_pooling_finds_the_first_tie_and_the_last_nan():
    def pool(x):
        return (
            F.max_pool1d(x[0], 3, 2, 1, return_indices=True),
            F.max_pool2d(x, (3, 2), 2, (1, 0), (1, 2), ceil_mode=True, return_indices=True),
            F.max_pool3d(x, 2, return_indices=True),
            F.adaptive_max_pool2d(x, (3, 5), return_indices=True),
            F.adaptive_max_pool3d(x, (1, 2, 11), return_indices=True),
        )

    x = random(2, 3, 7, 8).round()
    x[0, 0, 2, 1:4] = NAN
    x[0, 1, :3] = -INF
    assert_matches_eager(pool, x)


def test_average_pooling_over_the_edge():
    def pool(x):
        return [
            F.avg_pool2d(x, (4, 3), (3, 2), padding, ceil_mode=True, count_include_pad=counts)
            for padding, counts in [(0, True), ((2, 1), True), ((2, 1), False)]
        ]

    assert_matches_eager(pool, random(1, 2, 9, 6) + 2)


@pytest.mark.parametrize(
    ("mode", "rank"),
    [
        ("nearest", 2),
        ("nearest-exact", 2),
        ("linear", 1),
        ("bilinear", 2),
        ("bicubic", 2),
        ("trilinear", 3),
        ("area", 2),
    ],
)
def test_interpolation(mode, rank):
    def resize(x):
        return F.interpolate(x, size=(7, 3, 4)[:rank], mode=mode), F.interpolate(
            x, scale_factor=1.5, mode=mode
        )

    assert_matches_eager(resize, random(1, 2, *(4, 5, 3)[:rank]))


def test_interpolation_of_any_size():
    assert_matches_eager(
        lambda x: [F.interpolate(x, scale_factor=2.0, mode=m) for m in ("nearest", "bilinear")],
        random(1, 2, 4, 5),
        dynamic_shapes=(dynamic(2, 3),),
        other_args=[(random(1, 2, 7, 3),)],
    )


def test_padding_modes():
    assert_matches_eager(
        lambda x: [F.pad(x, (2, 1, 0, 3), mode) for mode in ("reflect", "replicate", "circular")],
        random(1, 2, 4, 5),
    )


@pytest.mark.parametrize(
    ("mode", "padding"), [("bilinear", "zeros"), ("nearest", "border"), ("bilinear", "reflection")]
)
def test_grid_sample(mode, padding):
    assert_matches_eager(
        lambda x, grid: F.grid_sample(x, grid, mode, padding, align_corners=False),
        random(2, 3, 5, 6),
        random(2, 4, 3, 2),
    )


def test_unfold_and_diagonal():
    assert_matches_eager(
        lambda x: (x.unfold(1, 3, 2), x.diagonal(1, 2, 0), x.diagonal(-2, 1, 2), x.diagonal(9)),
        random(3, 8, 4),
    )


def test_windows_of_dynamic_sizes():
    def function(x, w):
        return (
            F.conv2d(x, w, stride=(2, 1), padding=1, groups=2),
            F.conv_transpose2d(x, w, dilation=2),
        )

    sizes = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    assert_matches_eager(
        function,
        random(2, 4, 7, 8),
        random(4, 2, 3, 2),
        dynamic_shapes=(sizes, sizes),
        other_args=[(random(2, 4, 9, 6), random(4, 2, 2, 4))],
    )


def test_fractional_pooling():
    def function(x, samples):
        options = {"return_indices": True}
        return (
            F.fractional_max_pool3d(x, (2, 3, 2), (2, 4, 5), **options, _random_samples=samples),
            F.fractional_max_pool2d(
                x[0], 2, (1, 7), **options, _random_samples=x[0, ..., 0, :2] % 1
            ),
        )

    assert_matches_eager(function, random(2, 3, 5, 9, 12), torch.rand(2, 3, 3))
