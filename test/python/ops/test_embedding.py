"""Bags of embeddings."""

import pytest
import torch
import torch.nn.functional as F

from helpers import assert_matches_eager
from ops.operands import NAN, random

INDICES, OFFSETS = torch.tensor([4, 1, 2, 2, 0, 1, 5, 3]), torch.tensor([0, 3, 3, 5, 8])


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags(mode):
    def bags(table, indices, offsets):
        return (
            F.embedding_bag(indices, table, offsets, mode=mode),
            F.embedding_bag(indices, table, offsets, mode=mode, include_last_offset=True),
            F.embedding_bag(indices.view(2, 4), table, mode=mode, padding_idx=2),
        )

    table = random(6, 5)
    table[1, 0] = NAN
    assert_matches_eager(bags, table, INDICES, OFFSETS)


def test_weighted_bags_and_bad_offsets():
    def bags(table, offsets, weights):
        return F.embedding_bag(INDICES, table, offsets, mode="sum", per_sample_weights=weights)

    executable = assert_matches_eager(bags, random(6, 5), OFFSETS, random(8))
    with pytest.raises(RuntimeError, match="offsets must start at 0"):
        executable(random(6, 5), OFFSETS.flip(0), random(8))
