"""Comparisons with eager PyTorch."""

import contextlib
import copy
import re

import torch
from torch.utils import _pytree as pytree

import linstock


def assert_matches_eager(
    source, *args, dynamic_shapes=None, other_args=(), rtol=None, atol=None, **compile_options
):
    """Compiles a function or module once, and compares it with eager on each set of arguments.

    Both the results and the arguments after the call are compared. Returns the executable.
    """
    if (rtol is None) != (atol is None):
        rtol, atol = rtol or 0.0, atol or 0.0
    # The reference is a copy, so that buffers which it updates are its own.
    reference = copy.deepcopy(source) if isinstance(source, torch.nn.Module) else source
    executable = linstock.compile(
        source, clone_arguments(args), dynamic_shapes=dynamic_shapes, **compile_options
    )
    for call, arguments in enumerate([args, *other_args]):
        eager_arguments, our_arguments = clone_arguments(arguments), clone_arguments(arguments)
        with torch.no_grad():
            expected = reference(*eager_arguments)
        actual = executable(*our_arguments)
        _assert_trees_close(actual, expected, rtol, atol, f"call {call}, result")
        _assert_trees_close(our_arguments, eager_arguments, rtol, atol, f"call {call}, arguments")
    return executable


def assert_close_to_largest(actual, expected, tolerance=2e-4):
    """Asserts that each tensor is within `tolerance` times its largest expected magnitude."""
    for path, ours, eager in _paired_leaves(actual, expected, "result"):
        largest = eager.abs().max().item()
        assert 0 < largest < float("inf"), f"{path}: a largest value of {largest} proves nothing"
        _assert_close(ours, eager, 0.0, tolerance * largest, path)


def innermost_loops(assembly):
    """The text from each label to a jump back to it, where no other label lies between."""
    for label, block in re.findall(r"^(\.LBB\w+):(.*?)(?=^\S+:)", assembly, re.M | re.S):
        if jump := re.search(rf"{re.escape(label)}$", block, re.M):
            yield block[: jump.end()]


@contextlib.contextmanager
def default_dtype(dtype):
    previous = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(previous)


def clone_arguments(arguments):
    """Copies the tensors in a tuple, keeping their strides, offsets and shared storage."""
    assert isinstance(arguments, tuple), "each set of arguments is a tuple"
    return copy.deepcopy(pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, arguments))


def _paired_leaves(actual, expected, name):
    actual_leaves, actual_structure = pytree.tree_flatten(actual)
    expected_leaves, expected_structure = pytree.tree_flatten_with_path(expected)
    assert actual_structure == expected_structure, f"{name}: the structure differs"
    for ours, (path, eager) in zip(actual_leaves, expected_leaves, strict=True):
        yield name + pytree.keystr(path), ours, eager


def _assert_trees_close(actual, expected, rtol, atol, name):
    for path, ours, eager in _paired_leaves(actual, expected, name):
        if isinstance(eager, torch.Tensor | float):
            _assert_close(ours, eager, rtol, atol, path)
        else:
            assert (type(ours), ours) == (type(eager), eager), path


def _assert_close(actual, expected, rtol, atol, path):
    torch.testing.assert_close(
        actual, expected, rtol=rtol, atol=atol, equal_nan=True, msg=lambda text: f"{path}: {text}"
    )
