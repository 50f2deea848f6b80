"""Ways through FX graphs."""

from collections.abc import Callable, Iterable

from torch.fx import GraphModule, Node


def all_nodes(module: GraphModule) -> list[Node]:
    """Those of its graph, and of each graph that is nested in it."""
    graphs = [nested.graph for nested in module.modules() if isinstance(nested, GraphModule)]
    return [node for graph in graphs for node in graph.nodes]


def reachable(
    starts: Iterable[Node],
    neighbours: Callable[[Node], Iterable[Node]],
    may_enter: Callable[[Node], bool] = lambda _: True,
) -> set[Node]:
    """This does not recurse: a chain of nodes may be longer than Python's stack."""
    found, unvisited = set(), list(starts)
    while unvisited:
        if (node := unvisited.pop()) not in found and may_enter(node):
            found.add(node)
            unvisited += neighbours(node)
    return found
