"""Indices that are tensors."""

import pytest
import torch
import torch.nn.functional as F

from helpers import assert_matches_eager
from ops.operands import dynamic, random


def test_advanced_indexing():
    def index(x, i, j):
        return x[i], x[:, j], x[i, j], x[i, :, j], x[:, i[:, None], j], x[i.int(), 1]

    assert_matches_eager(
        index, random(4, 5, 6), torch.tensor([-1, 0, -4]), torch.tensor([2, -5, 4])
    )


def test_gather_and_select():
    def index(x, i):
        return x.gather(1, i), x.gather(0, i), x.index_select(-1, i[0]), F.embedding(i, x)

    assert_matches_eager(
        index,
        random(4, 5),
        torch.randint(4, (3, 2)),
        dynamic_shapes=(dynamic(0), None),
        other_args=[(random(9, 5), torch.randint(5, (3, 2)))],
    )


def test_indices_that_count():
    def index(x):
        rows, columns = torch.arange(x.shape[0]), torch.arange(x.shape[1])
        return x[rows[:, None], columns + 0], x[rows - 1]

    assert_matches_eager(
        index, random(3, 4), dynamic_shapes=(dynamic(0, 1),), other_args=[(random(1, 6),)]
    )


@pytest.mark.parametrize(
    ("function", "bad", "error"),
    [
        (lambda x, i: F.embedding(i, x), 4, IndexError),
        (lambda x, i: F.embedding(i, x), -1, IndexError),
        (lambda x, i: x[i], -5, IndexError),
        (lambda x, i: x[i], 2**40, IndexError),
        (lambda x, i: x.gather(0, i[None]), 4, RuntimeError),
    ],
)
def test_an_index_out_of_range_raises(function, bad, error):
    x, good = random(4, 3), torch.tensor([3, 0])
    executable = assert_matches_eager(function, x, good)
    for run in (function, executable):
        with pytest.raises(error):
            run(x, torch.tensor([0, bad]))
    torch.testing.assert_close(executable(x, good), function(x, good))
