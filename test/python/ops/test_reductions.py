"""Reductions, scans and normalisation."""

import pytest
import torch
import torch.nn.functional as F

from helpers import assert_matches_eager
from ops.operands import DTYPES, INF, NAN, dynamic, random


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_reductions(dtype):
    def reduce(x):
        totals = x.sum(), x.sum((0, -1), keepdim=True), x[:2].prod(0), x.cumsum(1)
        extremes = x.max(), x.amin((0, 2)), x.amax(-1), *x.max(1), *x.min(-1, keepdim=True)
        return totals, extremes, x.any(), x.all(1), x.any((0, 1))

    assert_matches_eager(reduce, (random(3, 5, 21) * 4).round().to(dtype))


def test_the_first_nan_or_tie_wins():
    x = torch.tensor([[2, NAN, 7, NAN], [INF, -INF, NAN, 1], [4, 9, 9, 4], [-INF] * 4])
    assert_matches_eager(
        lambda x: (x.argmax(-1), x.argmin(-1), x.argmax(), x.argmin(keepdim=True), x.amax(1)), x
    )


def test_no_dimensions_and_no_elements():
    def reduce(point, empty):
        return (
            point.sum(-1),
            point.mean(0),
            point.argmax(),
            empty.sum(1),
            empty.mean(1),
            empty.all(),
        )

    assert_matches_eager(reduce, torch.tensor(-2.5), random(3, 0))
    assert_matches_eager(lambda x: x.softmax(1), random(3, 0))


def test_bfloat16_accumulates_in_float32():
    assert_matches_eager(lambda x: (x.sum(), x.mean()), torch.ones(768, dtype=torch.bfloat16))


def test_statistics():
    def statistics(x):
        return x.mean(), x.mean((0, 2)), x.var(1), x.std(), x.norm(dim=-1), x.logsumexp(0)

    assert_matches_eager(statistics, random(3, 5, 7))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_softmax(dtype):
    x = random(4, 19, dtype=dtype) * 30
    x[0, 3:], x[1] = -INF, -INF
    assert_matches_eager(
        lambda x: (x.softmax(-1), x.log_softmax(0), x.softmax(1, torch.float64)), x
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_normalization(dtype):
    def normalize(x, weight, bias, mean, variance):
        return (
            F.layer_norm(x, (6,), weight, bias),
            F.layer_norm(x, (6, 6)),
            F.rms_norm(x, (6,), weight, 1e-6),
            F.group_norm(x, 2),
            F.batch_norm(x, mean, variance, weight, bias),
            F.batch_norm(x, mean, variance),
        )

    weight, bias, mean, variance = random(4, 6, dtype=dtype)
    assert_matches_eager(
        normalize, random(2, 6, 6, dtype=dtype), weight, bias, mean, variance.abs()
    )


def test_dynamic_sizes():
    assert_matches_eager(
        lambda x: (x.mean(), x.softmax(1), x.argmax(0), x.cumsum(1), x.sum(0)),
        random(3, 5),
        dynamic_shapes=(dynamic(0, 1),),
        other_args=[(random(1, 1),), (random(2, 37),)],
    )
