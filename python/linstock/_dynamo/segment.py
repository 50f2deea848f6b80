"""A part of a graph as one native function.

A native function takes only tensors. A symbol that is not a size of one of them arrives as the
difference between two sizes of an empty tensor, which lets it be zero or negative.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_symbols, free_unbacked_symbols
from torch.utils import _pytree as pytree

from linstock._entry import CompiledEntry
from linstock._executable import Executable
from linstock._importer import locations, strides, syntax
from linstock._importer.graph import GraphTranslator, node_label
from linstock._importer.guards import UNBOUNDED, Constraints, expression
from linstock._importer.sizes import Sizes
from linstock._importer.syntax import INT, traced
from linstock._importer.writer import Value, Writer, types
from linstock._module import Module
from linstock._options import CodeOptions


class Segment:
    def __init__(
        self, nodes: Sequence[Node], results: Sequence[Node], constants: Mapping[Node, torch.Tensor]
    ) -> None:
        self._nodes, self.results = nodes, results
        members = set(nodes)
        used = dict.fromkeys(n for node in nodes for n in node.all_input_nodes if n not in members)
        self._weights = {node: (node.name, constants[node]) for node in used if node in constants}
        self.tensors = [
            node
            for node in used
            if isinstance(traced(node), torch.Tensor) and node not in self._weights
        ]
        values = _symbolic_leaves([traced(node) for node in (*used, *nodes)])
        needed = set(free_symbols(values))
        # Where a call finds each symbol: an input of the graph, and perhaps a dimension of it.
        self.symbols: dict[sympy.Symbol, tuple[Node, int | None]] = {}
        for node in nodes[0].graph.find_nodes(op="placeholder"):
            value = traced(node)
            places = enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]
            for dim, size in places:
                if isinstance(size, torch.SymInt) and expression(size) in needed:
                    self.symbols.setdefault(expression(size), (node, dim))
        sizes = {expression(size) for node in self.tensors for size in traced(node).shape}
        self.carried = [symbol for symbol in self.symbols if symbol not in sizes]
        self.operands = self.tensors + [node for node, _ in self.symbols.values()]

    def check(self) -> None:
        """Raises `CompileError` if an op has no rule, or its rule refuses it."""
        self.translate()._native.run("torch-backend-to-core-pipeline", False)

    def translate(self) -> Module:
        writer = Writer()
        for node in self._nodes:
            with writer.at(node_label(node), node):
                _refuse_foreign_values(node)
        arguments = {
            n: Value(f"%t{i}", syntax.type_of(traced(n))) for i, n in enumerate(self.tensors)
        }
        carriers = [Value(f"%{symbol}", "!torch.vtensor<[0,?,?],i1>") for symbol in self.carried]
        sizes = self._declare_sizes(writer, arguments)
        for symbol, carrier in zip(self.carried, carriers, strict=True):
            parts = [
                writer.call("aten.size.int", [carrier, writer.constant(dim)], [INT])[0]
                for dim in (1, 2)
            ]
            sizes.define(symbol, writer.call("aten.sub.int", parts, [INT])[0])

        graph = GraphTranslator(writer, sizes, arguments, self._weights)
        for node in self._nodes:
            with writer.at(node_label(node), node):
                graph.translate(node)
        with writer.at("the results"):
            results = [graph.value(node) for node in self.results]
        writer.write_return(results)
        declarations = ", ".join(f"{v.name}: {v.type}" for v in (*arguments.values(), *carriers))
        return writer.finish(f"@main({declarations}) -> ({types(results)})")

    def _declare_sizes(self, writer: Writer, arguments: dict[Node, Value]) -> Sizes:
        """Gives each distinct dynamic size a symbol of its own. Dynamo's guards relate them."""
        symbols: dict[sympy.Basic, sympy.Symbol] = {}
        ranges = {}
        for size in (size for node in arguments for size in traced(node).shape):
            if not (expr := expression(size)).is_number and expr not in symbols:
                symbols[expr] = sympy.Symbol(f"d{len(symbols)}", integer=True)
                least = size.node.shape_env.bound_sympy(expr).lower
                ranges[symbols[expr]] = (int(max(least, 0)), UNBOUNDED)
        shapes = [
            (value, [symbols.get(size, size) for size in map(expression, traced(node).shape)])
            for node, value in arguments.items()
        ]
        sizes = Sizes(writer, Constraints(ranges), shapes)
        for expr, symbol in symbols.items():
            sizes.define(expr, sizes.compute(symbol))
        return sizes


class NativeSegment:
    def __init__(self, segment: Segment, options: CodeOptions) -> None:
        module, threads = segment.translate(), torch.get_num_threads()
        entry = Executable(module, "cpu", threads, options=options)["main"]
        assert isinstance(entry, CompiledEntry)
        self._entry = entry
        self._tensor_count = len(segment.tensors)
        self._symbols = list(segment.symbols)
        self._dims = [dim for _, dim in segment.symbols.values()]
        self._carried = [self._symbols.index(symbol) for symbol in segment.carried]
        self._layouts = [
            [expression(n) for n in (value.storage_offset(), *value.stride())]
            for value in map(traced, segment.results)
        ]
        if any(n.free_symbols - set(self._symbols) for layout in self._layouts for n in layout):
            why = "their strides depend on a size that is not an input of the graph"
            raise locations.refusal([], "the results", why, "pass dynamic=False to torch.compile")
        self._layouts_at = functools.lru_cache(maxsize=256)(self._evaluate_layouts)

    def run(self, *operands: Any) -> list[torch.Tensor]:
        """Takes the segment's operands, and returns its results with eager's strides."""
        numbers = tuple(
            source if dim is None else source.size(dim)
            for source, dim in zip(operands[self._tensor_count :], self._dims, strict=True)
        )
        tensors = [tensor.detach() for tensor in operands[: self._tensor_count]]
        for number in (numbers[position] for position in self._carried):
            tensors.append(
                torch.empty(0, max(number, 0) + 1, max(-number, 0) + 1, dtype=torch.bool)
            )
        return list(map(_laid_out, self._entry._run(tensors), self._layouts_at(numbers)))

    def _evaluate_layouts(self, numbers: tuple[int, ...]) -> list[tuple[int, ...]]:
        values = dict(zip(self._symbols, map(sympy.Integer, numbers), strict=True))
        return [tuple(int(n.xreplace(values)) for n in layout) for layout in self._layouts]


def _laid_out(tensor: torch.Tensor, layout: tuple[int, ...]) -> torch.Tensor:
    """`tensor`, with the storage offset and then the strides in `layout`."""
    offset, strides = layout[0], layout[1:]
    if (offset == 0 and tensor.stride() == strides) or tensor.numel() == 0:
        return tensor
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, strides, strict=True))
    storage = tensor.new_empty(offset + last + 1).untyped_storage()
    return tensor.new_empty(0).set_(storage, offset, tensor.shape, strides).copy_(tensor)


def _symbolic_leaves(values: Any) -> list[Any]:
    kinds = torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool
    return [leaf for leaf in pytree.tree_leaves(values) if isinstance(leaf, kinds)]


def _refuse_foreign_values(node: Node) -> None:
    if strides.input_behind_offset(node):
        raise syntax.UnsupportedError("it depends on an input's offset, which Dynamo doesn't guard")
    for value in _symbolic_leaves([traced(n) for n in (node, *node.all_input_nodes)]):
        if isinstance(value, torch.Tensor):
            syntax.element_type(value)
            if value.device.type != "cpu":
                raise syntax.UnsupportedError(f"a tensor is on {value.device}, not the CPU")
        if free_unbacked_symbols(value):
            raise syntax.UnsupportedError("a size or a number depends on data")
