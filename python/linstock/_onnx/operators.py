"""Decides how a node is compiled: by a rule in C++, or through the body of a function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto, TypeProto, defs

from linstock import _native
from linstock._errors import CompileError
from linstock._onnx.files import UnsupportedError, as_text
from linstock._onnx.scope import all_nodes, domain_of, opsets_of

_WITH_RULES = frozenset(_native.onnx_operators())


def operator_name(node: NodeProto) -> str:
    return ".".join(filter(None, [domain_of(node), as_text(node.op_type)]))


def node_name(node: NodeProto) -> str:
    """One that has no name goes by its first output's."""
    return as_text(node.name or next(filter(None, node.output), node.op_type))


@functools.cache
def _find_schema(name: str, domain: str, version: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(name, min(max(version, 0), 2**31 - 1), domain)
    except defs.SchemaError:
        return None


def _schema_of(node: NodeProto, opsets: Mapping[str, int]) -> defs.OpSchema | None:
    return _find_schema(as_text(node.op_type), domain_of(node), opsets.get(domain_of(node), 0))


class Operators:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._functions = {(domain_of(f), f.name, f.overload): f for f in model.functions}

    def check_all(self) -> None:
        """Refuses an opset that the rules don't know, and all the unknown operators at once."""
        unknown: dict[str, list[str]] = {}
        pending, seen = [(self._model.graph.node, opsets_of(self._model))], set()
        for nodes, opsets in pending:
            for node in all_nodes(nodes):
                _check_opset(node, opsets)
                if function := self._local_function(node):
                    if id(function) not in seen:
                        seen.add(id(function))
                        pending.append((function.node, opsets | opsets_of(function)))
                elif not _is_known(node, opsets):
                    unknown.setdefault(operator_name(node), []).append(node_name(node))
        lines = [
            f"  {name}, at node '{first}'" + (f" and {len(others)} more" if others else "")
            for name, (first, *others) in sorted(unknown.items())
        ]
        if lines:
            raise CompileError("\n".join(["Linstock has no rule for these operators:", *lines]))

    def find_body(
        self, node: NodeProto, opsets: Mapping[str, int], type_of: Callable[[str], TypeProto]
    ) -> tuple[FunctionProto, Sequence[AttributeProto]] | None:
        """The function that a node stands for, and the defaults of its attributes."""
        if function := self._local_function(node):
            return function, function.attribute_proto
        _check_opset(node, opsets)
        if not _is_known(node, opsets):
            raise UnsupportedError("Linstock has no rule for it")
        schema = _schema_of(node, opsets)
        if schema:
            _check_against(schema, node)
        if schema is None or operator_name(node) in _WITH_RULES:
            return None
        defaults = [a.default_value for a in schema.attributes.values() if a.default_value.type]
        if schema.has_function:  # type: ignore[attr-defined]
            return schema.function_body, defaults
        types = [type_of(name) if name else TypeProto() for name in node.input]
        try:
            body = schema.get_context_dependent_function(  # type: ignore[attr-defined]
                node.SerializeToString(), [type_.SerializeToString() for type_ in types]
            )
        except (ValueError, RuntimeError, onnx.shape_inference.InferenceError) as error:
            raise UnsupportedError(f"ONNX has no body for it: {error}") from None
        if not (function := FunctionProto.FromString(body)).node:
            raise UnsupportedError("ONNX has no body for it: state the types of its inputs")
        return function, defaults

    def _local_function(self, node: NodeProto) -> FunctionProto | None:
        return self._functions.get((domain_of(node), node.op_type, node.overload))


def _is_known(node: NodeProto, opsets: Mapping[str, int]) -> bool:
    schema = _schema_of(node, opsets)
    if operator_name(node) in _WITH_RULES:
        # Some operators came after the model's opset, and a few are not ONNX's own.
        return schema is not None or not defs.has(as_text(node.op_type), domain_of(node))
    kinds = ("has_function", "has_context_dependent_function")
    return schema is not None and any(getattr(schema, kind) for kind in kinds)


def _check_opset(node: NodeProto, opsets: Mapping[str, int]) -> None:
    version, oldest, newest = opsets.get(""), _native.OLDEST_OPSET, _native.NEWEST_OPSET
    if domain_of(node) or oldest <= (version or 0) <= newest:
        return
    # An older operator is fine if it had not changed by the oldest opset.
    own, later = _schema_of(node, opsets), _schema_of(node, {"": oldest})
    if (version or 0) > newest or not (own and later and own.since_version == later.since_version):
        raise CompileError(
            f"node '{node_name(node)}': cannot compile {operator_name(node)} of opset {version}\n"
            f"note: Linstock knows opsets {oldest} to {newest}; export the model for one of those"
        )


def _check_against(schema: defs.OpSchema, node: NodeProto) -> None:
    """A rule would overlook an input or an attribute that its version does not have."""
    if not schema.min_input <= len(node.input) <= schema.max_input:
        raise UnsupportedError(
            f"version {schema.since_version} does not take {len(node.input)} inputs"
        )
    known = schema.attributes
    for attribute in node.attribute:
        if attribute.name not in known:
            name = as_text(attribute.name)
            raise UnsupportedError(f"version {schema.since_version} has no attribute {name!r}")
