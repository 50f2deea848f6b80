"""Random ops, by their distributions and by how they follow the seed."""

import pytest
import torch
import torch.nn.functional as F
from torch import distributions as D
from torch.testing import assert_close

import linstock

COUNT = 20_000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, a fair sample strays this far once in 10^7.
LIMIT = 2.9 / COUNT**0.5


def distance(sample, cdf):
    """The greatest gap between a sample's distribution function and `cdf`."""
    values, counts = sample.double().unique(return_counts=True)
    return (counts.cumsum(0) / sample.numel() - cdf(values)).abs().max()


def test_distributions():
    def function(x):
        def new(dtype=torch.float32):
            return x.new_empty(COUNT, dtype=dtype)

        return {
            "rand": torch.rand(100, COUNT // 100),
            "bfloat16": torch.rand_like(x, dtype=torch.bfloat16),
            "uniform": new(torch.float64).uniform_(-1, 3),
            "randn": torch.randn(COUNT),
            "normal": torch.normal(x.double(), 3.0),
            "log_normal": new().log_normal_(0.5, 2),
            "exponential": new().exponential_(3),
            "cauchy": new().cauchy_(1, 2),
            "geometric": new(torch.int64).geometric_(0.2),
            "randint": torch.randint(-3, 4, (COUNT,), dtype=torch.int8),
            "wide": torch.randint_like(x, 3 << 40, dtype=torch.int64),
            "random": new(torch.uint8).random_(),
            "bernoulli": x.bernoulli(),
        }

    cdfs = {
        "rand": lambda v: v,
        "bfloat16": lambda v: v + 1 / 256,
        "uniform": lambda v: (v + 1) / 4,
        "randn": D.Normal(0, 1).cdf,
        "normal": D.Normal(0.3, 3).cdf,
        "log_normal": D.LogNormal(0.5, 2).cdf,
        "exponential": D.Exponential(3).cdf,
        "cauchy": D.Cauchy(1, 2).cdf,
        "geometric": lambda v: 1 - 0.8**v,
        "randint": lambda v: (v + 4) / 7,
        "wide": lambda v: v / (3 << 40),
        "random": lambda v: (v + 1) / 256,
        "bernoulli": lambda v: 0.7 + 0.3 * v,
    }
    x = torch.full((COUNT,), 0.3)
    executable = linstock.compile(function, (x,))
    samples, eager = executable(x), function(x)
    for name, sample in samples.items():
        assert (sample.dtype, sample.shape) == (eager[name].dtype, eager[name].shape), name
        assert distance(sample, cdfs[name]) < LIMIT, name
    assert samples["bfloat16"].max() < 1
    with pytest.raises(RuntimeError, match="between 0 and 1"):
        executable(x + 1)


def test_draws_follow_the_seed_and_are_independent():
    def function(x):
        return torch.stack([torch.rand_like(x), torch.rand_like(x)])

    sizes = ({0: torch.export.Dim("n")},)
    executable = linstock.compile(function, (torch.empty(5),), dynamic_shapes=sizes)
    x = torch.empty(COUNT)
    torch.manual_seed(1)
    first, second = executable(x), executable(x)
    rows = torch.cat([first, second, first.roll(1, 1)])
    assert (rows.corrcoef() - torch.eye(6)).abs().max() < 2 * LIMIT
    torch.manual_seed(1)
    assert torch.equal(executable(x), first)


def test_each_trip_of_a_loop_draws_anew():
    def function(rows):
        def draw(trip, rows):
            return trip + 1, torch.cat([rows[1:], torch.rand(1, COUNT)])

        return torch.while_loop(lambda trip, _: trip < 3, draw, (torch.tensor(0), rows))[1]

    rows = torch.zeros(3, COUNT)
    rows = linstock.compile(function, (rows,))(rows)
    assert (rows.corrcoef() - torch.eye(3)).abs().max() < 2 * LIMIT


@pytest.mark.parametrize("output_type", ["raw", "linalg-on-tensors"])
def test_a_module_takes_its_seed_last(output_type):
    module = linstock.fx.export_and_import(
        lambda x: torch.rand_like(x), torch.empty(1), output_type=output_type
    )
    assert str(module).count('linstock.role = "seed"') == 1
    executable, x = linstock.compile(module), torch.empty(1)
    # Threefry-2x32 turns a block of zeros, under a key of zeros, into 6b200159 99ba4efe.
    assert executable(x, torch.tensor(0)).item() == 0x6B2001 / 2**24
    assert executable(x) != executable(x)


def test_a_program_that_draws_nothing_has_no_seed():
    def function(x):
        return F.dropout(F.scaled_dot_product_attention(x, x, x), training=False)

    assert "seed" not in str(linstock.fx.export_and_import(function, torch.ones(1, 2, 2)))


def test_dropout():
    def function(x, keys):
        attended = F.scaled_dot_product_attention(x.view(-1, 1), keys, keys, dropout_p=0.2)
        return F.dropout(x, 0.2), F.dropout1d(x.view(-1, 1).expand(-1, 3), 0.2), attended

    args = torch.ones(COUNT), torch.ones(1, 1)
    elements, channels, attended = linstock.compile(function, args)(*args)
    assert torch.equal(channels[:, 0], channels[:, 2])
    for sample in (elements, channels, attended):
        assert_close(sample.unique(), torch.tensor([0, 1.25]))
        assert distance(sample, lambda v: 0.2 + 0.64 * v) < LIMIT


def test_sampling():
    def function(weights):
        rows = weights.expand(COUNT, -1)
        repeated = weights.multinomial(COUNT, replacement=True)
        return repeated, rows.multinomial(1), rows.multinomial(3), torch.randperm(400)

    weights = torch.tensor([0.0, 1, 0, 2, 5, 0])
    executable = linstock.compile(function, (weights,))
    repeated, single, distinct, order = executable(weights)
    for sample in (repeated, single, distinct[:, 0]):
        assert sample.unique().tolist() == [1, 3, 4]
        assert distance(sample, lambda v: weights.cumsum(0)[v.long()] / 8) < LIMIT
    assert (distinct.sort().values == torch.tensor([1, 3, 4])).all()
    assert torch.equal(order.sort().values, torch.arange(400))
    assert 170 < (order.diff() > 0).sum() < 230
    for bad in (weights - 1, weights * 0, weights / 0):
        with pytest.raises(RuntimeError, match="probabilities must"):
            executable(bad)
