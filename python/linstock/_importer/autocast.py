"""Autocast in an exported graph.

Export records where autocast is on. Its casts appear only when the graph is traced again.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator

import torch
from torch._export.utils import _get_decomp_for_cia
from torch._ops import OpOverload
from torch.export import ExportedProgram

from linstock._importer.walks import all_nodes

_KEY = "AutocastCPU"


def is_used_by(program: ExportedProgram) -> bool:
    regions = (
        node.args
        for node in all_nodes(program.graph_module)
        if node.target is torch.ops.higher_order.wrap_with_autocast
    )
    return torch.is_autocast_enabled("cpu") or any(
        device == "cpu" and is_enabled for device, _, is_enabled, *_ in regions
    )


@contextlib.contextmanager
def reaching_into(ops: Iterable[OpOverload]) -> Iterator[None]:
    """Expands composite ops where autocast is on, as eager does.

    Autocast passes over one such as `einsum`, and acts on the ops that it is made of. Export keeps
    it whole until autocast can no longer see them.
    """
    with torch.library._scoped_library("aten", "IMPL") as library:
        for op in filter(_is_passed_over, ops):
            library.impl(op, _get_decomp_for_cia(op), _KEY)
        yield


def _is_passed_over(op: OpOverload) -> bool:
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    return bool(
        op.namespace == "aten"
        and torch._C._dispatch_has_kernel(op.name())
        and has_kernel("CompositeImplicitAutograd")
        and not has_kernel("CPU")
        and not has_kernel(_KEY)
    )
