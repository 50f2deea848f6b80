"""Executables among threads and processes."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.export import Dim
from torch.testing import assert_close

import linstock
from processes import run_in_children


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    layers = torch.nn.Embedding(50, 96), torch.nn.Linear(96, 200), torch.nn.Softmax(-1)
    return torch.nn.Sequential(*layers, torch.nn.Linear(200, 33)).requires_grad_(False)


@pytest.fixture(scope="module")
def program(model):
    return torch.export.export(model, (tokens(9),), dynamic_shapes=({0: Dim("length")},))


@pytest.fixture(scope="module")
def executable(program):
    return linstock.compile(program, threads=2)


def tokens(length):
    return torch.randint(50, (length,))


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_any_number_of_threads(model, program, threads):
    executable = linstock.compile(program, threads=threads)
    for x in map(tokens, (1, 13, 700)):
        assert_close(executable(x), model(x))


def call_from_threads(executable, inputs, expected):
    """Each thread has its own size, and its failures must not reach the others."""

    def call(x, result):
        for _ in range(15):
            assert_close(executable(x), result)
            with pytest.raises(IndexError):
                executable(x + 50)

    with ThreadPoolExecutor(len(inputs)) as pool:
        list(pool.map(call, inputs, expected))


def test_calls_at_once(model, executable):
    inputs = [tokens(length) for length in (1, 2, 40, 77, 150, 151, 300, 420)]
    call_from_threads(executable, inputs, [model(x) for x in inputs])


def test_calls_at_once_each_update_the_state():
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("count", torch.zeros(100_000))

        def forward(self, x):
            return self.count.add_(x).amin()

    one = torch.ones(())
    executable = linstock.compile(Counter(), (one,))
    with ThreadPoolExecutor(4) as pool:
        counts = [count.item() for count in pool.map(executable, [one] * 200)]
    assert sorted(counts) == list(range(1, 201))


def test_a_forked_child_runs_it(model, executable):
    inputs = [tokens(length) for length in (150, 300, 420)]
    expected = [executable(x) for x in inputs]

    def child():
        # PyTorch's threads don't survive a fork.
        torch.set_num_threads(1)
        call_from_threads(executable, inputs, expected)
        run_in_children(lambda: assert_close(executable(inputs[0]), expected[0]))

    run_in_children(child, child)
    assert_close(executable(inputs[0]), model(inputs[0]))


def test_idle_workers_sleep(executable):
    x = tokens(700)

    def check():
        executable(x)
        # Workers may spin for a moment first. One that never stopped would use all of this wait.
        time.sleep(0.2)
        used = time.process_time()
        time.sleep(0.4)
        assert time.process_time() - used < 0.04

    check()
    # A child has Linstock's own workers, where its parent borrows PyTorch's.
    run_in_children(check)
