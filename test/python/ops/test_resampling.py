"""Resizing, grid sampling and padding by edges, with their gradients."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from helpers import assert_matches_eager

aten = torch.ops.aten
TOLERANCE = {"rtol": 1e-4, "atol": 2e-5}


def test_resizing_dynamic_images():
    def function(x):
        return (
            F.interpolate(x, scale_factor=(1.75, 0.625)),
            F.interpolate(x, (5, 30), mode="nearest-exact"),
            F.interpolate(x, scale_factor=1.5, mode="bilinear"),
            F.interpolate(x, (1, 20), mode="bicubic", align_corners=True),
            F.interpolate(x, (3, 20), mode="bilinear", antialias=True),
            F.interpolate(x, scale_factor=0.375, mode="bicubic", antialias=True),
            F.interpolate(x, (4, 15), mode="lanczos", antialias=True),
        )

    assert_matches_eager(
        function,
        torch.randn(2, 3, 9, 11),
        dynamic_shapes=({2: Dim.DYNAMIC, 3: Dim.DYNAMIC},),
        other_args=[(torch.randn(2, 3, 30, 20),)],
        **TOLERANCE,
    )


def test_resizing_bytes_is_exact():
    def function(x):
        return [
            F.interpolate(x, (7, 29), mode=mode, antialias=antialias)
            for mode, antialias in itertools.product(["bilinear", "bicubic"], [False, True])
        ]

    assert_matches_eager(function, torch.randint(256, (1, 3, 17, 12), dtype=torch.uint8))


def test_gradients_of_resizing_and_padding():
    def function(grad, x):
        sizes = grad.shape[2:], x.shape
        return (
            aten.upsample_nearest2d_backward(grad, *sizes),
            aten.upsample_bilinear2d_backward(grad, *sizes, True),
            aten.upsample_bicubic2d_backward(grad, *sizes, False),
            aten._upsample_bilinear2d_aa_backward(grad, *sizes, False),
            aten.reflection_pad2d_backward(grad, x, [-4, 1, 3, 2]),
            aten.replication_pad2d_backward(grad, x, [1, -4, 0, 5]),
        )

    assert_matches_eager(function, torch.randn(2, 2, 9, 5), torch.randn(2, 2, 4, 8), **TOLERANCE)


@pytest.mark.parametrize(
    ("forward", "backward", "sizes", "options"),
    [
        (
            aten.grid_sampler_2d,
            aten.grid_sampler_2d_backward,
            (5, 4),
            [(0, 0, False), (0, 2, True), (1, 1, False), (2, 0, True), (2, 2, False)],
        ),
        (
            aten.grid_sampler_3d,
            aten.grid_sampler_3d_backward,
            (3, 1, 4),
            [(0, 1, True), (0, 2, False), (1, 0, True)],
        ),
    ],
)
def test_grid_sampling(forward, backward, sizes, options):
    def function(x, grid, grad):
        return [(forward(x, grid, *o), backward(grad, x, grid, *o, [True, True])) for o in options]

    points = (2, 3, 4)[: len(sizes)]
    x, grid = torch.randn(2, 3, *sizes), torch.randn(2, *points, len(sizes)) * 1.5
    assert_matches_eager(function, x, grid, torch.randn(2, 3, *points), **TOLERANCE)


@pytest.mark.parametrize("factor", [1.1, 2.1])
def test_nearest_resizing_by_a_factor_that_rounds_away(factor):
    def function(small, large):
        grad = F.interpolate(large, scale_factor=factor)
        return (
            F.interpolate(small, scale_factor=factor),
            grad,
            aten.upsample_nearest2d_backward(grad, grad.shape[2:], large.shape, factor, factor),
        )

    assert_matches_eager(function, torch.randn(1, 1, 4, 7), torch.randn(1, 1, 7, 120))
