"""Views, joins, padding, new tensors, and writes."""

import math

import pytest
import torch
import torch.nn.functional as F

from helpers import assert_matches_eager
from ops.operands import dynamic, random


def test_views():
    def views(x):
        reshaped = x.view(6, -1), x.reshape(4, 3, 2), x.flatten(1), x.unflatten(-1, (2, -1))
        moved = x.permute(2, 0, 1), x.transpose(0, -1).reshape(-1), x[0].t(), x.flip(0, 2)
        units = x.unsqueeze(-1), x[:1].squeeze(), x[:1, :1, :1].reshape(()), x[0, 0, 0].view(1, 1)
        return reshaped, moved, units, x[:, :1].expand(3, -1, 5, -1), x.repeat(2, 1, 3, 1)

    assert_matches_eager(views, random(2, 3, 4))


def test_views_of_dynamic_sizes():
    def views(x):
        batch, length, _ = x.shape
        heads = x.view(batch, length, 2, -1).transpose(1, 2)
        return heads.reshape(batch * 2, -1), x.view(-1, 4), x.reshape(length, batch, 4), x.numel()

    assert_matches_eager(
        views,
        random(3, 5, 4),
        dynamic_shapes=(dynamic(0, 1),),
        other_args=[(random(2, 7, 4),), (random(1, 1, 4),)],
    )


def test_slices():
    def slices(x):
        return x[1], x[-1, -2], x[:, 1:-1:2], x[-40:40], x[:, 5:2], x[..., ::3], x.narrow(1, 2, 3)

    assert_matches_eager(slices, random(3, 7))


def test_slices_of_dynamic_sizes():
    assert_matches_eager(
        lambda x: (x[0], x[-1], x[1:], x[:-1], x[::2], x[x.shape[0] // 2 :]),
        random(6, 2),
        dynamic_shapes=(dynamic(0),),
        other_args=[(random(5, 2),), (random(2, 2),), (random(1, 2),)],
    )


def test_joining_and_splitting():
    def rearrange(x, n, empty):
        joined = torch.cat([x, n, x], -1), torch.stack([x, x * 2], 1), torch.cat([empty, x], -2)
        return joined, x.split(2, 1), x.split([1, 4], 1), x.chunk(2), x.unbind(0), x.roll(2, 1)

    assert_matches_eager(rearrange, random(3, 5), random(3, 2, dtype=torch.int64), random(0))


def test_joining_dynamic_sizes():
    assert_matches_eager(
        lambda a, b: torch.cat([a, b]) * torch.cat([b, a]),
        random(3, 2),
        random(4, 2),
        dynamic_shapes=(dynamic(0), dynamic(0)),
        other_args=[(random(1, 2), random(6, 2))],
    )


def test_sizes_that_are_derived_from_one_symbol():
    n = torch.export.Dim("n", min=1, max=9)
    executable = assert_matches_eager(
        lambda x, y: x[::2] + y[1:],
        random(6),
        random(4),
        dynamic_shapes=({0: 2 * n}, {0: n + 1}),
        other_args=[(random(10), random(6)), (random(2), random(2))],
    )
    for x, y, problem in [(7, 4, "of the form"), (6, 5, "relation to"), (20, 11, "at most 18")]:
        with pytest.raises(ValueError, match=problem):
            executable(random(x), random(y))


def test_padding():
    def padded(x):
        modes = [F.pad(x, (1, 2, 2, 0), mode) for mode in ("reflect", "replicate", "circular")]
        return F.pad(x, (1, 2)), F.pad(x, (-1, 1, 2, -2), value=-1.5), modes

    assert_matches_eager(padded, random(2, 4, 5))


def test_new_tensors():
    def create(x):
        n = x.shape[0]
        ranges = torch.arange(n), torch.arange(n, -2, -3), torch.arange(0.5, 2, 0.25)
        filled = torch.zeros(n, 2), torch.full((n,), 7), x.new_ones(2), torch.full_like(x, -0.0)
        return ranges, filled, torch.ones(n, n).tril(), x + torch.tensor([1.0, float("nan")])

    assert_matches_eager(
        create, random(4, 2), dynamic_shapes=(dynamic(0),), other_args=[(random(9, 2),)]
    )


def test_writes_to_inputs_and_views():
    def write(state, fresh):
        state[1] = fresh
        state[2, :, ::2] += 1
        fresh.mul_(2)
        return state.sum(0)

    assert_matches_eager(write, random(3, 2, 4), random(2, 4))


def test_writes_to_buffers_last_between_calls():
    class Accumulator(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(3))

        def forward(self, x):
            self.total += x
            return self.total * 2

    assert_matches_eager(Accumulator(), random(3), other_args=[(random(3),), (random(3),)])


def test_a_dynamic_split_keeps_its_number_of_parts():
    executable = assert_matches_eager(
        lambda x: x.split(3),
        random(8),
        dynamic_shapes=({0: torch.export.Dim.AUTO},),
        other_args=[(random(7),)],
    )
    with pytest.raises(ValueError, match="exported for"):
        executable(random(10))


def test_sizes_from_inexact_floats_and_a_dynamic_step():
    def function(x):
        n = x.shape[0]
        return (
            x.new_ones(math.floor(n * 0.6)),
            x.new_ones(math.ceil(n * 1.1)),
            torch.arange(0, 5 * n, n),
        )

    others = [(torch.ones(n),) for n in (5, 10, 50)]
    assert_matches_eager(function, torch.ones(7), dynamic_shapes=(dynamic(0),), other_args=others)
