"""Turns TorchScript into a module of the torch dialect.

The translation is literal: tensors are mutable and of unknown type, and a module's attributes are
global slots. The compiler's passes do the rest.
"""

from typing import Any

from linstock._module import Module
from linstock._script.arguments import Arguments
from linstock._script.capture import Source, capture
from linstock._script.graph import GraphTranslator
from linstock._script.slots import Slots
from linstock._script.writer import ScriptWriter

__all__ = ["Source", "import_script"]


def import_script(
    source: Source, args: tuple[Any, ...], dynamic_shapes: Any, use_tracing: bool
) -> Module:
    """Scripts, traces or loads `source`, and imports it. Its weights are borrowed, not copied."""
    function, owner = capture(source, args, use_tracing)
    writer = ScriptWriter()
    slots = Slots(writer.resources)
    arguments = Arguments(writer)
    with writer.at("the arguments"):
        parameters = function.schema.arguments[0 if owner is None else 1 :]
        values = arguments.declare(parameters, args, dynamic_shapes)
    translator = GraphTranslator(writer, slots, trusts_sizes=dynamic_shapes is None)
    result = translator.run(function.inlined_graph, owner, values)
    writer.write_return([result])
    declarations = ", ".join(arguments.declarations)
    signature = f'@main({declarations}) -> ({result.type} {{linstock.role = "output"}})'
    return writer.finish(signature, slots.lines())
