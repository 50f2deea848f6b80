"""What AOTAutograd decomposes before Linstock sees a graph."""

import functools
from collections.abc import Callable
from typing import Any

from linstock import _native
from linstock._importer.export import default_table, op_name


@functools.cache
def decomposition_table() -> dict[Any, Callable[..., Any]]:
    kept = set(_native.ops_with_rules())
    return {
        op: rule
        for op, rule in default_table().items()
        if op_name(op) not in kept
        # Autograd expands these itself.
        and not op._can_decompose()
    }
