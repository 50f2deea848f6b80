"""Writing at indices that are tensors."""

import pytest
import torch

from helpers import assert_matches_eager
from ops.operands import NAN, dynamic, random


@pytest.mark.parametrize("accumulate", [False, True])
def test_index_put(accumulate):
    def put(x, rows, columns):
        def at(indices, values):
            return torch.ops.aten.index_put(x, indices, values, accumulate)

        return (
            at([rows], x[0] * 2),
            at([rows[0]], x[1]),
            at([None, columns], x[:, :3] * 2),
            at([rows[:, None], columns], x[0, 0]),
            at([rows, None, columns], x[:3, :, 0] * 2),
            at([rows[0], rows[1], columns[0]], x[0, 0, 0]),
            at([rows[:0]], x[0]),
        )

    rows = torch.tensor([3, -4, 3 if accumulate else 1])
    assert_matches_eager(put, random(4, 5, 19), rows, torch.tensor([-1, 2, 0], dtype=torch.int32))


def test_assignment_through_a_mask():
    def assign(x, rows, columns):
        x[x < -1] = 42.0
        x[rows] = x[0].clone()
        x[:, columns] = x[:, :1] * 2
        return x.index_put((x > 0,), x.sum(), accumulate=True)

    assert_matches_eager(assign, random(4, 5), torch.arange(4) > 1, torch.arange(5) % 2 == 0)


def test_a_value_for_each_masked_element():
    x, mask, values = random(4), torch.arange(4) > 1, random(2)
    exe = assert_matches_eager(lambda x, mask, v: x.index_put((mask,), v), x, mask, values)
    with pytest.raises(RuntimeError):
        exe(x, torch.arange(4) > 0, values)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.bfloat16, torch.float32])
def test_index_copy_and_add(dtype):
    def write(x, index, source):
        return x.index_copy(1, index, source), x.index_add(-2, index // 2 * 2, source)

    x, source = random(3, 6, 17, dtype=dtype), random(3, 2, 17, dtype=dtype)
    assert_matches_eager(write, x, torch.tensor([4, 1]), source)


@pytest.mark.parametrize("dim", [0, 1])
def test_scatter(dim):
    def write(x, index, source):
        return (
            x.scatter(dim, index, source),
            x.scatter(dim, index, 2.5),
            x.scatter_add(dim, index, source),
            x.scatter(dim, index, 3, reduce="multiply"),
        )

    assert_matches_eager(write, random(5, 21), torch.randint(5, (4, 19)), random(6, 20))


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32])
def test_scatter_reduce(dtype):
    def write(x, index, source):
        return [
            x.scatter_reduce(0, index, source, reduction, include_self=include_self)
            for reduction in ["sum", "prod", "mean", "amax", "amin"]
            for include_self in [False, True]
        ]

    source = random(4, 3, dtype=dtype)
    if dtype.is_floating_point:
        source[1, 1] = NAN
    assert_matches_eager(write, random(5, 3, dtype=dtype), torch.randint(3, (4, 3)), source)


def test_dynamic_sizes():
    def write(x, index, source):
        spread = index[:, None].expand_as(source)
        return x.index_add(0, index, source, alpha=2), x.scatter_add(0, spread, source)

    assert_matches_eager(
        write,
        random(5, 7),
        torch.tensor([4, 0, 4]),
        random(3, 7),
        dynamic_shapes=(dynamic(0, 1), dynamic(0), dynamic(0, 1)),
        other_args=[(random(9, 40), torch.randint(9, (30,)), random(30, 40))],
    )


@pytest.mark.parametrize("bad", [4, -1, 2**40])
def test_a_bad_index_raises_and_writes_nothing(bad):
    def write(cache, index, rows):
        cache.index_copy_(0, index, rows)
        return cache.sum()

    cache, rows = random(4, 3), random(2, 3)
    executable = assert_matches_eager(write, cache, torch.tensor([2, 0]), rows)
    before = cache.clone()
    with pytest.raises(IndexError):
        executable(cache, torch.tensor([1, bad]), rows)
    assert torch.equal(cache, before)


def test_masked_scatter():
    x, mask = random(3, 4), torch.tensor([False, True, False, True])
    executable = assert_matches_eager(lambda x, m, s: x.masked_scatter(m, s), x, mask, random(7))
    with pytest.raises(RuntimeError, match="fewer elements"):
        executable(x, torch.ones_like(mask), random(7))
