"""Searches, histograms and segments."""

import pytest
import torch

from helpers import assert_matches_eager
from ops.operands import INF, NAN, dynamic, edge_values, random


def test_searching_rows_of_any_length():
    def operands(length):
        rows = torch.cat([edge_values().expand(2, -1), random(2, 300).round()], 1)
        return rows[:, :length].sort().values, edge_values().repeat(2, 1)

    assert_matches_eager(
        lambda rows, x: (torch.searchsorted(rows, x), torch.searchsorted(rows, x, side="right")),
        *operands(20),
        dynamic_shapes=(dynamic(1), None),
        other_args=[operands(length) for length in (1, 2, 256, 315)],
    )


def test_histograms_of_values_on_the_edges():
    def count(x):
        edges = torch.tensor([-1.0, 0.0, 0.5, 4.0])
        weighted = x.histogram(4, range=(-1.0, 1.0), weight=x.abs(), density=True)
        joint = torch.histogramdd(x.view(-1, 2), [2, 4])
        return x.histc(8), x.histc(4, -1, 1), x.histogram(edges), weighted, joint

    x = (random(200) * 2).round() / 2
    executable = assert_matches_eager(count, x, other_args=[(torch.ones(200),)])
    for bad in (NAN, INF):
        with pytest.raises(RuntimeError, match="finite"):
            executable(x.index_fill(0, torch.tensor(3), bad))


def test_segments_may_be_empty():
    def reduce(x, lengths):
        names = ("sum", "mean", "max", "min", "prod")
        return [torch.segment_reduce(x, name, lengths=lengths) for name in names]

    executable = assert_matches_eager(reduce, random(6, 3), torch.tensor([0, 2, 0, 4, 0]))
    with pytest.raises(RuntimeError, match="add up"):
        executable(random(6, 3), torch.tensor([0, 2, 0, 4, 9]))
