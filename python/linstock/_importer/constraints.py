"""The sizes for which an exported graph computes what its model does.

Export lets a graph assume that a dynamic size is not 1. Mostly the assumption changes nothing, as
when attention asks `length > 1` before it chooses between equal ways to mask. But a model may do
something else at size 1, and then the graph must refuse that size. Where tracing recorded such a
question, the graph and the model are both run at size 1, and 1 is allowed if they agree.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _pytree as pytree
from torch.utils._sympy.functions import FloorDiv, Max
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

UNBOUNDED = 2**63 - 1


@dataclasses.dataclass(frozen=True)
class Constraints:
    ranges: dict[sympy.Symbol, tuple[int, int]]
    """The least and greatest value of each symbol in the inputs' shapes."""
    guards: list[sympy.Basic]
    """What else tracing assumed about them."""


@dataclasses.dataclass(frozen=True)
class Example:
    """What a program was exported from."""

    model: torch.nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    dynamic_shapes: Any


def expression(size: Any) -> sympy.Basic:
    """A size or a condition, symbolic or not."""
    return size.node.expr if hasattr(size, "node") else sympy.sympify(size)


def input_symbols(program: ExportedProgram) -> set[sympy.Symbol]:
    return {symbol for size in _dynamic_sizes(program) for symbol in expression(size).free_symbols}


def find_constraints(program: ExportedProgram, example: Example | None) -> Constraints:
    symbols = sorted(input_symbols(program), key=str)
    integers = [value for value in _user_inputs(program) if isinstance(value, torch.SymInt)]
    if not symbols and not integers:
        return Constraints({}, [])
    env: Any = [*_dynamic_sizes(program), *integers][0].node.shape_env
    others = {s for n in integers for s in expression(n).free_symbols}.difference(symbols)
    guards = [env.replace(guard.expr) for guard in env.guards]
    guards = [guard for guard in dict.fromkeys(guards) if guard.free_symbols <= {*symbols, *others}]
    # An integer that is no input's size has no value to relax, so its range is one more guard.
    for symbol in sorted(others, key=str):
        stated = program.range_constraints.get(symbol, env.var_to_range[symbol])
        guards.append(sympy.Ge(symbol, max(stated.lower, -UNBOUNDED), evaluate=False))
        if stated.upper < UNBOUNDED:
            guards.append(sympy.Le(symbol, stated.upper, evaluate=False))

    ranges = {}
    for symbol in symbols:
        stated = program.range_constraints.get(symbol, env.var_to_range[symbol])
        ranges[symbol] = (max(int(stated.lower), 2), int(min(stated.upper, UNBOUNDED)))
    # A minimum of 2 is export's own, unless the user asked for it.
    dims = pytree.tree_leaves(example.dynamic_shapes) if example else []
    asked = [getattr(getattr(dim, "root", dim), "min", None) for dim in dims]
    floor = 1 if 2 in asked else 2
    candidates = [
        symbol
        for symbol in symbols
        if program.range_constraints.get(symbol, env.var_to_range[symbol]).lower <= floor
    ]

    unproved = [g for g in guards if g.free_symbols & others or not _always_holds(g, ranges)]
    harmless = set(guards)
    if example:
        hints = {s: sympy.Integer(env.backed_var_to_val[s]) for s in (*symbols, *others)}
        candidates, harmless = _safe_at_one(program, example, candidates, guards, unproved, hints)
    ranges |= {symbol: (1, ranges[symbol][1]) for symbol in candidates}
    # A guard that no trial broke may yet fail at 1, beside other sizes than the example's.
    untried = [guard for guard in guards if guard not in harmless and guard not in unproved]
    return Constraints(ranges, unproved + [g for g in untried if not _always_holds(g, ranges)])


def _always_holds(guard: sympy.Basic, ranges: dict[sympy.Symbol, tuple[int, int]]) -> bool:
    """True only if that can be proved."""
    bounds = {s: ValueRanges(low, max(low, high)) for s, (low, high) in ranges.items()}
    if bound_sympy(guard, bounds).lower == sympy.true:
        return True
    if isinstance(guard, sympy.And | sympy.Or):
        combine = all if isinstance(guard, sympy.And) else any
        return combine(_always_holds(part, ranges) for part in guard.args)
    if not guard.is_Relational:
        return False
    # Intervals miss that `a * b` exceeds `b`. Counted from their minima, no term is negative.
    difference = (guard.lhs - guard.rhs).replace(
        lambda part: isinstance(part, Max),
        lambda part: _drop_lesser(part, bounds),
    )
    excess = {
        part: sympy.Dummy(integer=True, nonnegative=True) + low
        for part in (*ranges, *difference.atoms(FloorDiv))
        if (low := bound_sympy(part, bounds).lower) >= 0
    }
    return bool(guard.func(sympy.expand(difference.xreplace(excess)), 0) == sympy.true)


def _drop_lesser(maximum: Any, bounds: dict[sympy.Symbol, Any]) -> Any:
    """Strides are full of `Max(1, size)`."""
    one, size, *others = maximum.args
    is_idle = one == 1 and not others and bound_sympy(size, bounds).lower >= 1
    return size if is_idle else maximum


def _user_inputs(program: ExportedProgram) -> list[Any]:
    nodes = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    return [
        node.meta.get("val")
        for node, spec in zip(nodes, specs, strict=True)
        if spec.kind == InputKind.USER_INPUT
    ]


def _dynamic_sizes(program: ExportedProgram) -> Iterator[Any]:
    for value in _user_inputs(program):
        yield from (size for size in getattr(value, "shape", ()) if expression(size).free_symbols)


def _safe_at_one(
    program: ExportedProgram,
    example: Example,
    symbols: list[sympy.Symbol],
    guards: list[sympy.Basic],
    enforced: list[sympy.Basic],
    hints: dict[sympy.Symbol, sympy.Integer],
) -> tuple[list[sympy.Symbol], set[sympy.Basic]]:
    """The symbols that may be 1, and the guards that a trial broke to no ill effect."""
    harmless: set[sympy.Basic] = set()

    @functools.cache
    def is_safe(*ones: sympy.Symbol) -> bool | None:
        """None if a call would fail. Where a guard says so the model is not run: it may crash."""
        sizes = hints | dict.fromkeys(ones, sympy.Integer(1))
        if not all(guard.subs(sizes) for guard in enforced):
            return None
        broken = [guard for guard in guards if not guard.subs(sizes)]
        if verdict := not broken or _agrees(program, example, sizes):
            harmless.update(broken)
        return verdict

    # Some sizes can be 1 only together.
    if is_safe(*(possible := [s for s in symbols if is_safe(s) is not False])):
        return possible, harmless
    if is_safe(*(safe := [s for s in symbols if is_safe(s)])) is not False:
        return safe, harmless
    return [symbol for symbol in safe if hints[symbol] == 1], harmless


def _agrees(
    program: ExportedProgram, example: Example, sizes: dict[sympy.Symbol, sympy.Integer]
) -> bool | None:
    """Whether the graph and the model give the same on the example, cut down to `sizes`.

    None if those sizes don't fit together, whatever the data.
    """
    leaves, structure = pytree.tree_flatten((example.args, example.kwargs))

    def inputs() -> list[Any]:
        return [
            leaf[tuple(slice(int(expression(size).subs(sizes))) for size in fake.shape)].clone()
            if isinstance(leaf, torch.Tensor)
            else int(expression(fake).subs(sizes))
            if isinstance(fake, torch.SymInt)
            else leaf
            for leaf, fake in zip(leaves, _user_inputs(program), strict=True)
        ]

    signature = program.graph_signature
    state = {**program.state_dict, **program.constants}
    weights = [state[s.target] for s in signature.input_specs if s.target is not None]
    buffers = {name: buffer.clone() for name, buffer in example.model.named_buffers()}
    args, kwargs = pytree.tree_unflatten(inputs(), structure)
    expected = _attempt(torch.func.functional_call, example.model, buffers, args, kwargs)
    actual = _attempt(program.graph_module, *weights, *inputs())
    if isinstance(expected, Exception) or isinstance(actual, Exception):

        def fits(values: list[Any]) -> bool:
            shapes = pytree.tree_map_only(torch.Tensor, lambda x: x.to("meta"), weights + values)
            return not isinstance(_attempt(program.graph_module, *shapes), Exception)

        is_misfit = type(expected) is type(actual) and fits(leaves) and not fits(inputs())
        return None if is_misfit else False
    results = list(actual[len(actual) - len(signature.user_outputs) :])
    try:
        for ours, eager in zip(results, pytree.tree_leaves(expected), strict=True):
            torch.testing.assert_close(ours, eager, rtol=1e-3, atol=1e-4, equal_nan=True)
    except (AssertionError, TypeError, ValueError):
        return False
    return True


def _attempt(function: Callable[..., Any], *args: Any) -> Any:
    """Its result, or what it raises."""
    try:
        # The fused kernel reads past the end if there are fewer keys than values.
        with torch.no_grad(), sdpa_kernel(SDPBackend.MATH):
            return function(*args)
    except Exception as error:
        return error
