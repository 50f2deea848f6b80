"""Gives one name to a tensor that a program has under several.

PyTorch can't make a graph functional if it writes to a tensor that is two of its inputs.
"""

import copy
from collections.abc import Hashable
from typing import Any

import torch
from torch.export import ExportedProgram, ExportGraphSignature
from torch.export.graph_signature import InputKind
from torch.fx import GraphModule


def with_one_name_each(program: ExportedProgram) -> ExportedProgram:
    state = {**program.state_dict, **program.constants}
    specs = program.graph_signature.input_specs
    first: dict[Hashable, int] = {}
    twins = {}
    # A constant may not be written, so it gives way to a parameter or a buffer.
    for position in sorted(
        range(len(specs)), key=lambda i: specs[i].kind == InputKind.CONSTANT_TENSOR
    ):
        elements = elements_of(state.get(specs[position].target or ""))
        if elements and first.setdefault(elements, position) != position:
            twins[position] = first[elements]
    if not twins:
        return program

    graph = copy.deepcopy(program.graph)
    # Copying renames a node that is named like a builtin, as `input` is.
    for original, node in zip(program.graph.nodes, graph.nodes, strict=True):
        node.name = original.name
    inputs = graph.find_nodes(op="placeholder")
    outputs = copy.deepcopy(program.graph_signature.output_specs)
    for twin, kept in twins.items():
        for spec in outputs:
            if spec.arg.name == inputs[twin].name:
                spec.arg.name = inputs[kept].name
        inputs[twin].replace_all_uses_with(inputs[kept])
        graph.erase_node(inputs[twin])
    module = GraphModule(program.graph_module, graph)
    module.meta.update(program.graph_module.meta)
    dropped = {specs[twin].target for twin in twins}
    merged: ExportedProgram = program._update(
        module,
        ExportGraphSignature([s for i, s in enumerate(specs) if i not in twins], outputs),
        state_dict={name: x for name, x in program.state_dict.items() if name not in dropped},
        constants={name: x for name, x in program.constants.items() if name not in dropped},
    )
    return merged


def elements_of(value: Any) -> Hashable:
    """What two tensors share if they are the same elements."""
    is_plain = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided
    if not is_plain or not value.data_ptr():
        return None
    view = value.shape, value.stride(), value.dtype, value.is_conj(), value.is_neg()
    return value.data_ptr(), view
