"""Turns a PyTorch program into a module of the torch dialect."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from linstock._importer.export import DecompositionTable, Source, capture
from linstock._importer.program import ImportedProgram, Leaf, translate

__all__ = ["DecompositionTable", "ImportedProgram", "Leaf", "Source", "import_program"]


def import_program(
    source: Source,
    args: Sequence[Any] | torch.Tensor = (),
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    *,
    legal_ops: Sequence[str] = (),
    decomposition_table: DecompositionTable | None = None,
    func_name: str = "main",
) -> ImportedProgram:
    """Exports `source` if need be, and imports it. Its weights are borrowed, not copied."""
    # Iterating over a tensor would make an argument of each row.
    args = (args,) if isinstance(args, torch.Tensor) else tuple(args)
    if not hasattr(decomposition_table or {}, "items"):
        raise TypeError("decomposition_table must map each operator to a function")
    program, constraints, layouts = capture(
        source, args, dict(kwargs or {}), dynamic_shapes, legal_ops, decomposition_table
    )
    return translate(program, constraints, layouts, func_name)
