"""One of AOTAutograd's graphs, which is compiled when it is first called."""

import operator
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from linstock._dynamo.partition import find_refusals, stitch
from linstock._errors import CompileError
from linstock._importer.environment import exclusive
from linstock._module import saving_reproducers
from linstock._options import CodeOptions


class CompiledGraph:
    def __init__(
        self, module: GraphModule, freezable: Sequence[int], strict: bool, options: CodeOptions
    ) -> None:
        """Parameters that arrive at the positions `freezable` are compiled in as constants."""
        self._module, self._freezable, self._strict = module, freezable, strict
        self._options = options
        self._versions: dict[tuple[int, ...], Callable[..., Any]] = {}
        # Asks for the arguments as one list. Wrappers copy only an instance's attributes.
        self._boxed_call = True

    def __call__(self, args: list[Any]) -> Any:
        # Dynamo shares a graph between modules of one class, so frozen code is kept for each.
        frozen = {i: args[i] for i in self._freezable if isinstance(args[i], torch.nn.Parameter)}
        key = tuple(id(frozen.get(i)) for i in self._freezable)
        if key not in self._versions:
            with exclusive, saving_reproducers(self._strict):
                self._versions[key] = self._compile(frozen)
            for parameter in frozen.values():
                weakref.finalize(parameter, self._versions.pop, key, None)
        return self._versions[key](*args)

    def _compile(self, frozen: dict[int, torch.Tensor]) -> Callable[..., Any]:
        graph = self._module.graph
        inputs = graph.find_nodes(op="placeholder")
        constants: dict[Node, torch.Tensor] = {inputs[i]: value for i, value in frozen.items()}
        for node in graph.nodes:
            value = operator.attrgetter(node.target)(self._module) if node.op == "get_attr" else 0
            if isinstance(value, torch.Tensor):
                constants[node] = value

        try:
            return stitch(self._module, constants, set(), self._options)
        except CompileError:
            if self._strict:
                raise
        refusals = find_refusals(graph, constants)
        try:
            stitched = stitch(self._module, constants, refusals.keys(), self._options)
        except CompileError as error:
            _warn(f"Linstock leaves a whole graph to PyTorch:\n{error}")
            return self._module.forward
        reasons = {node.target: str(error) for node, error in reversed(refusals.items())}
        _warn("\n".join(["Linstock leaves these ops to PyTorch:", *reversed(reasons.values())]))
        return stitched


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
