"""Turns a PyTorch program into a module of the torch dialect."""

from collections.abc import Mapping, Sequence
from typing import Any

from linstock._importer.export import DecompositionTable, Source, capture
from linstock._importer.program import ImportedProgram, Leaf, translate

__all__ = ["DecompositionTable", "ImportedProgram", "Leaf", "Source", "import_program"]


def import_program(
    source: Source,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    *,
    legal_ops: Sequence[str] = (),
    decomposition_table: DecompositionTable | None = None,
    func_name: str = "main",
) -> ImportedProgram:
    """Exports `source` if need be, and imports it. Its weights are borrowed, not copied."""
    program, constraints, layouts = capture(
        source, tuple(args), dict(kwargs or {}), dynamic_shapes, legal_ops, decomposition_table
    )
    return translate(program, constraints, layouts, func_name)
