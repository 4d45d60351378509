"""Orders a graph's nodes for a lower peak, where its branches leave a choice."""

from collections.abc import Iterator
from dataclasses import replace

from helia_aot.air.enums import DType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import types_named
from helia_aot.analysis.liveness import bytes_between_nodes
from helia_aot.registry import RegistryContext

# A new order must cut the estimated peak to this share. A smaller gain may not survive planning.
_CLEAR_GAIN = 0.9
_CUTS = types_named("SLICE STRIDED_SLICE SPLIT SPLIT_V")


def order_for_memory(graph: Graph, registry: RegistryContext) -> None:
    """Tries two depth-first orders, and keeps the file's unless one is better."""
    needs = _prerequisites(graph)
    most_held: dict[Node, int] = {}  # The largest result on the way to each node.
    for node in graph.nodes:
        most_held[node] = max([_held(node.outputs), *(most_held[other] for other in needs[node])])
    position = {node: index for index, node in enumerate(graph.nodes)}
    by_position = {node: sorted(needs[node], key=position.__getitem__) for node in needs}
    largest_first = {
        node: sorted(before, key=lambda other: _held(other.outputs) - most_held[other])
        for node, before in by_position.items()
    }
    orders = [[*_depth_first(graph, choice)] for choice in (by_position, largest_first)]
    peaks = [max(bytes_between_nodes(replace(graph, nodes=order))) for order in orders]
    if min(peaks) < _CLEAR_GAIN * max(bytes_between_nodes(graph)):
        graph.nodes = orders[peaks.index(min(peaks))]
    graph.nodes = _cut_rows_at_once(graph.nodes)


def _cut_rows_at_once(nodes: list[Node]) -> list[Node]:
    """The parts of a float row are views. Once all are taken, each can be overwritten by itself."""
    made_at: dict[Tensor, int] = {}
    places: dict[Node, int] = {}
    for index, node in enumerate(nodes):
        places[node] = index
        if node.type in _CUTS and len(node.varying_inputs) == 1 and not node.touches_state:
            (row,) = node.varying_inputs
            if row.dtype is DType.FLOAT32 and row.shape == (1, row.size):
                places[node] = made_at.get(row, index)
        made_at |= dict.fromkeys(node.outputs, places[node])
    return sorted(nodes, key=places.__getitem__)


def _held(tensors: list[Tensor]) -> int:
    return sum(t.nbytes for t in tensors if not (t.is_constant or t.is_state))


def _prerequisites(graph: Graph) -> dict[Node, set[Node]]:
    """Nodes that touch state keep their order among themselves."""
    needs: dict[Node, set[Node]] = {}
    producers, stateful = graph.producers(), set[Node]()
    for node in graph.nodes:
        needs[node] = {
            producers[t] for t in node.present_inputs if t in producers and not t.is_state
        }
        if node.touches_state:
            needs[node] |= stateful
            stateful = {node}
    return needs


def _depth_first(graph: Graph, needs: dict[Node, list[Node]]) -> Iterator[Node]:
    needed = {other for before in needs.values() for other in before}
    stack = [(node, False) for node in reversed(graph.nodes) if node not in needed]
    seen = set()
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((other, False) for other in reversed(needs[node]))]
