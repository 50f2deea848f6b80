"""Gets a functional graph from PyTorch, with as few ops decomposed as can be."""

import contextlib
import copy
import functools
import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.export import ExportedProgram
from torch.fx.experimental import _config as shape_config
from torch.utils import _pytree as pytree

from linstock import _native
from linstock._importer import attention, locations, strides
from linstock._importer.constraints import Constraints, Example, find_constraints, input_symbols
from linstock._importer.shape_fixes import corrected_shapes

Source: TypeAlias = torch.nn.Module | Callable[..., Any] | ExportedProgram
DecompositionTable: TypeAlias = Mapping[Any, Callable[..., Any]]

# What export has already checked.
IGNORED_OPS = frozenset({"aten._assert_tensor_metadata", "aten.sym_constrain_range_for_size"})

# PyTorch's default table keeps these whole, but it can decompose them.
_ALSO_DECOMPOSED = (
    "_batch_norm_no_update",
    "_batch_norm_with_update_functional",
    "_native_batch_norm_legit",
    "_native_batch_norm_legit_functional",
    "addmv",
    "batch_norm_backward",
    "dist",
    "elu",
    "linalg_vector_norm",  # Only PyTorch 2.13 keeps this one.
    "narrow_copy",
    "permute_copy",
    "rrelu_with_noise_backward",
    "tril_indices",
    "triu_indices",
    "unbind_copy",
    "view_copy",
)


def op_name(op: object) -> str:
    """An operator's name in the torch dialect, without `torch.`."""
    return str(op).removesuffix(".default")


def capture(
    source: Source,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    dynamic_shapes: Any,
    legal_ops: Sequence[str],
    decomposition_table: DecompositionTable | None,
) -> tuple[ExportedProgram, Constraints, dict[str, strides.Layout]]:
    """Returns the graph, and the sizes and the inputs' layouts for which it is valid."""
    if not callable(source) and not isinstance(source, ExportedProgram):
        raise TypeError(f"expected a module, a function or an ExportedProgram, not {source!r}")

    example = None
    with _tracing(size_oblivious=dynamic_shapes is not None):
        if isinstance(source, ExportedProgram):
            exported = source
        else:
            model = (
                source if isinstance(source, torch.nn.Module) else _as_module(source, args, kwargs)
            )
            args, kwargs = _separated((args, kwargs))
            exported = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
            example = Example(model, args, kwargs, dynamic_shapes)
        symbols = input_symbols(exported)
        program = _decompose(exported, legal_ops, decomposition_table or {})
    if input_symbols(program) != symbols and not (example and _may_be_fixed(dynamic_shapes)):
        why = "decomposing it fixed a dynamic size at the example's value"
        advice = "give an example whose dynamic sizes are 2 or more, or make that size static"
        raise locations.refusal([], "the program", why, advice)
    strides.refuse_writes_through_windows(exported)
    return program, find_constraints(program, example), strides.required_layouts(exported)


def _may_be_fixed(dynamic_shapes: Any) -> bool:
    """Whether it leaves to tracing which sizes stay dynamic."""
    optional = (None, torch.export.Dim.AUTO, torch.export.Dim.STATIC)
    return all(dim in optional for dim in pytree.tree_leaves(dynamic_shapes))


@contextlib.contextmanager
def _tracing(size_oblivious: bool) -> Iterator[None]:
    """Sets PyTorch up to trace, and turns its failures into `CompileError`."""
    # Oblivious tracing keeps a size of 1 dynamic, and records where 1 would be treated differently.
    oblivious = shape_config.patch(backed_size_oblivious=size_oblivious)  # type: ignore[attr-defined]
    try:
        with torch.no_grad(), oblivious, locations.whole_call_stacks(), corrected_shapes():
            yield
    except Exception as error:
        stack = traceback.extract_tb(error.__traceback__)
        frames = locations.user_frames(
            locations.Frame(frame.filename, frame.lineno or 0) for frame in stack
        )
        summary = str(error).strip().partition("\n\n")[0]
        why = f"torch.export failed with {type(error).__name__}: {summary}"
        advice = "change the program until torch.export.export accepts it; its error is the cause"
        raise locations.refusal(frames, "the program", why, advice) from error


def _separated(example: Any) -> Any:
    """Gives each tensor its own storage. Export would take one that is passed twice for one."""
    leaves, structure = pytree.tree_flatten(example)
    seen, is_changed = set(), False
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided:
            if (storage := leaf.untyped_storage()._cdata) in seen:
                leaves[position], is_changed = copy.deepcopy(leaf.detach()), True
            seen.add(storage)
    return structure.unflatten(leaves) if is_changed else example


def _as_module(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> torch.nn.Module:
    """A module with the function's signature, to which `dynamic_shapes` may refer."""
    module = torch.nn.Module()
    try:
        inspect.signature(function)
        module.forward = function
    except ValueError:  # It is built in.
        forward: Any = lambda *args, **kwargs: function(*args, **kwargs)  # noqa: E731
        names = [*(f"arg{i}" for i in range(len(args))), *kwargs]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        forward.__signature__ = inspect.Signature([inspect.Parameter(n, kind) for n in names])
        module.forward = forward
    if isinstance(owner := getattr(function, "__self__", None), torch.nn.Module):
        module.owner = owner
    return module


@functools.cache
def default_table() -> DecompositionTable:
    """PyTorch's decompositions, including those of ops that have a rule."""
    extra = [getattr(torch.ops.aten, name) for name in _ALSO_DECOMPOSED]
    return {
        **torch._decomp.get_decompositions(extra),
        **torch.export.default_decompositions().materialize(),
        **attention.DECOMPOSITIONS,
    }


def _decompose(
    program: ExportedProgram, legal_ops: Sequence[str], requested: DecompositionTable
) -> ExportedProgram:
    kept = {*_native.ops_with_rules(), *IGNORED_OPS, *legal_ops}
    ops = {node.target for node in program.graph.nodes}
    # Decomposing traces the whole program again, which many programs can do without.
    if not requested and not any(
        isinstance(op, HigherOrderOperator)
        or op in strides.STRIDED_OPS  # A saved program no longer shows which tensors are views.
        or (isinstance(op, OpOverload) and (op._schema.is_mutable or op_name(op) not in kept))
        for op in ops
    ):
        return program
    table = {op: rule for op, rule in default_table().items() if op_name(op) not in kept}
    table |= {op: rule for op, rule in requested.items() if op_name(op) not in legal_ops}
    decomposed: ExportedProgram = program.run_decompositions(table)
    return decomposed
