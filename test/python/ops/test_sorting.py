"""Sorting and selection."""

import pytest
import torch

from helpers import assert_matches_eager
from ops.operands import dynamic, edge_values, random


def both_ways(x, dim=-1):
    return [tuple(x.sort(dim=dim, stable=True, descending=down)) for down in (False, True)]


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.bfloat16])
def test_ties_keep_their_order(dtype):
    assert_matches_eager(lambda x: both_ways(x, 1), random(2, 37, 3, dtype=dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_nan_is_greatest_and_zeros_are_equal(dtype):
    x = torch.cat([edge_values(dtype), -edge_values(dtype)])
    assert_matches_eager(lambda x: (both_ways(x), both_ways(x[3]), both_ways(x[:0])), x)


def test_long_and_dynamic_rows():
    assert_matches_eager(
        lambda x: tuple(x.sort(stable=True)),
        random(2, 9),
        dynamic_shapes=(dynamic(0, 1),),
        other_args=[(random(3, 50_000),), (edge_values().repeat(1, 2),), (random(1, 1),)],
    )


def test_long_rows_of_64_bit_keys():
    x = torch.randint(-(2**62), 2**62, (300,)).repeat(2)
    assert_matches_eager(lambda x: tuple(x.sort(stable=True, descending=True)), x)


def test_choosing_by_rank():
    def choose(x, whole):
        medians = x.median(1), x.nanmedian(0, True), x.nanmedian(1)[0], x.median(), x.nanmedian()
        return medians, x.kthvalue(2, 0).values, whole.mode(0).values, x[:0].median()

    def operands(length):
        x = random(4, length)
        x[1, 2] = x[2] = x[3, 1:] = torch.nan
        return x, torch.randint(3, (9, length))

    assert_matches_eager(choose, *operands(6), other_args=[operands(6)])


def test_bucketize():
    boundaries = torch.tensor([-1.0, 0.0, 0.5, 0.5, 2.0])
    assert_matches_eager(
        lambda x: (torch.bucketize(x, boundaries), torch.bucketize(x, boundaries, right=True)),
        edge_values(),
    )


def test_top_k():
    assert_matches_eager(
        lambda x: (*x.topk(3), *x.topk(2, dim=0, largest=False), x.argsort()), random(4, 30)
    )
