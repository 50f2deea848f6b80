"""Translates the nodes of an FX graph."""

import operator
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.fx import Node

from linstock import _native
from linstock._importer import syntax
from linstock._importer.constraints import expression
from linstock._importer.export import op_name
from linstock._importer.sizes import Sizes
from linstock._importer.writer import Value, Writer

NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)
_LIST_ELEMENTS = {"Tensor": "vtensor", "Optional[Tensor]": "optional<vtensor>", "number": "float"}


def traced(argument: Any) -> Any:
    """What export knows of an argument's value."""
    return argument.meta.get("val") if isinstance(argument, Node) else argument


def node_label(node: Node) -> str:
    """What errors and profiles call a node."""
    return op_name(node.target) if hasattr(node.target, "namespace") else node.name


class GraphTranslator:
    def __init__(
        self,
        writer: Writer,
        sizes: Sizes,
        arguments: dict[Node, Value],
        weights: dict[Node, tuple[str, torch.Tensor]],
    ) -> None:
        self._writer = writer
        self._sizes = sizes
        self._weights = weights
        self._results = {node: [value] for node, value in arguments.items()}

    def translate(self, node: Node) -> None:
        """Writes a call. Weights, constants and arithmetic on sizes wait until they are used."""
        target = node.target
        if isinstance(target, HigherOrderOperator):
            raise syntax.UnsupportedError("control flow and nested graphs are not supported")
        if target is operator.getitem:
            packed, position = node.args
            assert isinstance(packed, Node)
            assert isinstance(position, int)
            self._results[node] = [self._results[packed][position]]
        elif target is torch.ops.aten._assert_scalar.default:
            self._sizes.require(expression(traced(node.args[0])))
        elif isinstance(target, OpOverload):
            is_size = target is torch.ops.aten.sym_size.int
            if not (is_size and self._sizes.follows_from_inputs(expression(traced(node)))):
                self._results[node] = self._call(node, target)
        elif not isinstance(traced(node), NUMBERS):
            raise syntax.UnsupportedError("it is not a PyTorch operator")

    def value(self, argument: Any) -> Value:
        if not isinstance(argument, Node):
            return self._writer.constant(argument)
        if argument in self._results:
            return self._results[argument][0]
        if argument in self._weights:
            return self._writer.literal(*self._weights[argument])
        if isinstance(traced(argument), torch.SymBool | torch.SymInt | torch.SymFloat):
            return self._sizes.compute(expression(traced(argument)))
        return self._writer.constant(traced(argument))

    def number_as_tensor(self, number: Any, dtype: torch.dtype) -> Value:
        operands = [self.value(operand) for operand in (number, dtype, None, None, None)]
        type_ = syntax.type_of(torch.empty((), dtype=dtype))
        return self._writer.call("aten.scalar_tensor", operands, [type_])[0]

    def _call(self, node: Node, op: OpOverload) -> list[Value]:
        op = _overload_for_numbers(op, node.args)
        operands = []
        for position, parameter in enumerate(op._schema.arguments):
            argument = node.kwargs.get(parameter.name, parameter.default_value)
            if position < len(node.args):
                argument = node.args[position]
            operands.append(self._operand(node, argument, parameter.type))

        value, returns = traced(node), op._schema.returns
        values = value if len(returns) > 1 else [value] * len(returns)
        if any(v is None for v in values):  # A gradient that is not wanted is an empty tensor.
            dtype = traced(node.all_input_nodes[0]).dtype
            values = [torch.empty(0, dtype=dtype) if v is None else v for v in values]
        results = self._writer.call(op_name(op), operands, [syntax.type_of(v) for v in values])
        if isinstance(value, NUMBERS):
            self._sizes.define(expression(value), results[0])
        if len(returns) == 1 and isinstance(value, list | tuple):
            return self._writer.unpack(results[0], [syntax.type_of(v) for v in value])
        return results

    def _operand(self, node: Node, argument: Any, declared: Any) -> Value:
        if argument is None:
            return self.value(None)
        if isinstance(declared, torch.OptionalType):
            declared = declared.getElementType()
        if isinstance(declared, torch.ListType):
            element = declared.getElementType()
            items = argument if isinstance(argument, list | tuple) else [argument]
            values = [self._operand(node, item, element) for item in items]
            return self._writer.pack(values, _LIST_ELEMENTS.get(str(element), str(element)))
        if isinstance(declared, torch.TensorType) and isinstance(traced(argument), NUMBERS):
            return self.number_as_tensor(argument, _common_dtype(node, traced(argument)))
        if isinstance(declared, torch.FloatType) and isinstance(argument, int):
            return self.value(float(argument))
        if isinstance(declared, torch.BoolType) and isinstance(argument, int):
            return self.value(bool(argument))
        return self.value(argument)


def _overload_for_numbers(op: OpOverload, args: tuple[Any, ...]) -> OpOverload:
    """Export calls `add.Tensor` even with a number, where the schema calls for `add.Scalar`."""
    overload = op._overloadname.replace("Tensor", "Scalar")
    if (
        op._overloadname in ("Tensor", "Tensor_mode")
        and len(args) > 1
        and isinstance(op._schema.arguments[1].type, torch.TensorType)
        and isinstance(traced(args[1]), NUMBERS)
        and _native.has_schema(f"{op.overloadpacket}.{overload}")
    ):
        op = getattr(op.overloadpacket, overload)
    return op


def _common_dtype(node: Node, number: Any) -> torch.dtype:
    """The dtype that a number takes when it stands in for a tensor."""
    kinds = {"!torch.bool": False, "!torch.int": 0, "!torch.float": 0.0}
    like = kinds[syntax.type_of(number)]
    tensors = [v for v in map(traced, node.all_input_nodes) if isinstance(v, torch.Tensor)]
    return torch.result_type(torch.empty(1, dtype=tensors[0].dtype) if tensors else like, like)
