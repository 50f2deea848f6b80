"""Translates an exported program: its signature here, and its nodes in `graph`."""

import dataclasses
from typing import Any, Literal

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import Node
from torch.utils._pytree import TreeSpec

from linstock._importer import syntax
from linstock._importer.constraints import Constraints
from linstock._importer.graph import GraphTranslator
from linstock._importer.seed import SEED_DECLARATION, draws
from linstock._importer.sizes import Sizes
from linstock._importer.strides import Layout
from linstock._importer.syntax import BOOL, FLOAT, INT, role_attributes, traced
from linstock._importer.writer import Value, Writer, declare_argument
from linstock._module import Module

_SCALAR_DTYPES = {BOOL: torch.bool, INT: torch.int64, FLOAT: torch.float64}


@dataclasses.dataclass(frozen=True)
class Leaf:
    """One of a program's flattened inputs or outputs.

    A "tensor" is the entry function's next argument or result. So is a "scalar", which is a
    0-d tensor in native code and a number here. A "constant" is always `value`, and is neither.
    """

    kind: Literal["tensor", "scalar", "constant"]
    name: str
    value: Any = None
    layout: Layout | None = None
    """What the program needs of an input's strides, if anything."""


@dataclasses.dataclass(frozen=True)
class ImportedProgram:
    module: Module
    input_spec: TreeSpec
    """The structure of `(args, kwargs)`."""
    inputs: list[Leaf]
    output_spec: TreeSpec
    outputs: list[Leaf]
    buffers: list[torch.Tensor]
    """Copies of the buffers that the program writes, which are its last arguments."""


def translate(
    program: ExportedProgram, constraints: Constraints, layouts: dict[str, Layout], name: str
) -> ImportedProgram:
    return _Translator(program, layouts).run(constraints, name)


class _Translator:
    def __init__(self, program: ExportedProgram, layouts: dict[str, Layout]) -> None:
        self._program, self._layouts = program, layouts
        self._writer = Writer()
        self._inputs: list[Leaf] = []
        self._outputs: list[Leaf] = []
        self._buffers: list[torch.Tensor] = []
        self._weights: dict[Node, tuple[str, torch.Tensor]] = {}
        self._arguments: dict[Node, Value] = {}
        # Each argument's declaration, by the name that an update of it gives as its target.
        self._declarations: dict[str, str] = {}

    def run(self, constraints: Constraints, name: str) -> ImportedProgram:
        with self._writer.at("the arguments"):
            self._read_inputs()
            examples = [(value, traced(node)) for node, value in self._arguments.items()]
            shapes = [(value, x.shape) for value, x in examples if value.type != INT]
            integers = [(value, n) for value, n in examples if value.type == INT]
            sizes = Sizes(self._writer, constraints, shapes, integers)
        graph = GraphTranslator(self._writer, sizes, self._arguments, self._weights)
        graph.translate_all(self._program.graph)
        with self._writer.at("the results"):
            results = self._write_return(graph)

        seed = [SEED_DECLARATION] if draws(self._program.graph_module) else []
        arguments = ", ".join([*self._declarations.values(), *seed])
        module = self._writer.finish(
            f"@{syntax.quote(name)}({arguments}) -> ({', '.join(results)})"
        )
        in_spec, out_spec = self._program.call_spec
        return ImportedProgram(
            module, in_spec, self._inputs, out_spec, self._outputs, self._buffers
        )

    def _read_inputs(self) -> None:
        signature = self._program.graph_signature
        state = {**self._program.state_dict, **self._program.constants}
        written = []
        targets = {*signature.buffers_to_mutate.values(), *signature.parameters_to_mutate.values()}
        placeholders = self._program.graph.find_nodes(op="placeholder")
        for node, spec in zip(placeholders, signature.input_specs, strict=True):
            if isinstance(spec.arg, ConstantArgument):
                self._inputs.append(Leaf("constant", node.name, spec.arg.value))
            elif isinstance(traced(node), torch.SymInt):
                self._inputs.append(Leaf("scalar", node.name))
                self._add_argument(node, node.name, "input")
            elif not isinstance(traced(node), torch.Tensor):
                raise syntax.UnsupportedError(f"{node.name!r} is not a tensor, int or constant")
            elif spec.kind == InputKind.USER_INPUT:
                self._inputs.append(Leaf("tensor", node.name, layout=self._layouts.get(node.name)))
                self._add_argument(node, node.name, "input")
            elif spec.target is None:
                raise syntax.UnsupportedError("an operator has side effects")
            elif spec.target in targets:
                written.append((node, spec.target))
            else:
                self._weights[node] = (spec.target, state[spec.target])
        for node, target in written:
            self._buffers.append(state[target].detach().clone())
            self._add_argument(node, target, "buffer")

    def _add_argument(self, node: Node, name: str, role: str) -> None:
        example = traced(node)
        is_plain = node.name.isascii()
        value = Value(
            f"%{node.name if is_plain else len(self._arguments)}", syntax.type_of(example)
        )
        dtype = _SCALAR_DTYPES.get(value.type) or example.dtype
        self._arguments[node] = value
        self._declarations[f"{role} {name}"] = declare_argument(value, name, dtype, role)

    def _write_return(self, graph: GraphTranslator) -> list[str]:
        """Returns the declarations of the results: the outputs, and then the updates."""
        outputs: list[tuple[Value, str]] = []
        updates: list[tuple[Value, str]] = []
        roles = {
            OutputKind.USER_INPUT_MUTATION: "input",
            OutputKind.BUFFER_MUTATION: "buffer",
            OutputKind.PARAMETER_MUTATION: "buffer",
        }
        returned: Any = self._program.graph.output_node().args[0]
        for result, spec in zip(returned, self._program.graph_signature.output_specs, strict=True):
            value = traced(result)
            if spec.kind in roles:
                position = list(self._declarations).index(f"{roles[spec.kind]} {spec.target}")
                role = role_attributes(value.dtype, "update")
                updates.append((graph.value(result), f"{role}, linstock.updates = {position}"))
            elif spec.kind != OutputKind.USER_OUTPUT:
                raise syntax.UnsupportedError(f"the program writes {spec.target!r}, not a buffer")
            elif isinstance(value, torch.Tensor):
                self._outputs.append(Leaf("tensor", spec.arg.name))
                outputs.append((graph.value(result), role_attributes(value.dtype, "output")))
            elif isinstance(value, torch.SymBool | torch.SymInt | torch.SymFloat):
                self._outputs.append(Leaf("scalar", spec.arg.name))
                dtype = _SCALAR_DTYPES[syntax.type_of(value)]
                tensor = graph.number_as_tensor(result, dtype)
                outputs.append((tensor, role_attributes(dtype, "output")))
            else:
                self._outputs.append(Leaf("constant", spec.arg.name, value))

        self._writer.write_return([value for value, _ in outputs + updates])
        return [f"{value.type} {{{attributes}}}" for value, attributes in outputs + updates]
