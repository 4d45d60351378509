"""Which nodes matter, and during which steps each tensor is in use."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import accumulate

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Node, Tensor

_LOWERING_COPIES = (OpType.PAD, OpType.GATHER, OpType.RESHAPE)


def live_nodes(nodes: list[Node], wanted: Iterable[Tensor]) -> list[Node]:
    """The nodes that lead to a wanted tensor or to state, or that exist only for their effects."""
    needed, kept = set(wanted), []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs) or not node.outputs or node.writes_state:
            needed.update(node.present_inputs)
            kept.append(node)
    return kept[::-1]


@dataclass
class Lifetime:
    """The first and the last step at which a tensor is in use."""

    first: int
    last: int


class Liveness:
    """Numbers the steps of some graphs: one for each node, and one at each end of a graph."""

    def __init__(self, graphs: Iterable[Graph]) -> None:
        self.lifetimes: dict[Tensor, Lifetime] = {}  # Of every tensor but the constants.
        self.steps: dict[Node, int] = {}
        self.last_steps: dict[Node, int] = {}  # Later than `steps` for a node with subgraphs.
        self.graph_starts: dict[Node, int] = {}  # The step at which the node's graph begins.
        self.readers: defaultdict[Tensor, list[Node]] = defaultdict(list)
        self.writers: defaultdict[Tensor, list[Node]] = defaultdict(list)
        self._now = 0
        for graph in graphs:
            self._visit(graph)

    def _touch(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if not tensor.is_constant:
                self.lifetimes.setdefault(tensor, Lifetime(self._now, self._now)).last = self._now

    def _visit(self, graph: Graph) -> None:
        start = self._now = self._now + 1
        self._touch(graph.inputs)
        for node in graph.nodes:
            self._now += 1
            self.steps[node], self.graph_starts[node] = self._now, start
            for tensor in dict.fromkeys(node.present_inputs):
                self.readers[tensor].append(node)
            for tensor in node.outputs:
                self.writers[tensor].append(node)
            self._touch(node.present_inputs + node.outputs)
            if node.subgraphs:
                self._visit_subgraphs(node)
            self.last_steps[node] = self._now
        self._now += 1
        self._touch(graph.outputs)

    def _visit_subgraphs(self, node: Node) -> None:
        """A loop comes round again, so all that it takes from outside stays in use to its end."""
        self._touch(tensor for graph in node.subgraphs for tensor in graph.inputs)
        for graph in node.subgraphs:
            self._visit(graph)
        used = [t for n in (node, *node.inner_nodes) for t in n.present_inputs + n.outputs]
        used += (tensor for graph in node.subgraphs for tensor in graph.inputs + graph.outputs)
        step = self.steps[node]
        self._touch(t for t in used if t in self.lifetimes and self.lifetimes[t].first <= step)


def bytes_between_nodes(graph: Graph, free: Container[str] = ()) -> list[int]:
    """The activations that are alive before each node, and after the last.

    Most layers run in place, so this estimates the arena before there is a plan. The output of a
    node whose type is in `free` takes no memory, and only keeps its input alive.
    """
    liveness = Liveness([graph])
    lifetimes = liveness.lifetimes
    for node in reversed(graph.nodes):
        if node.type in free and node.input() in lifetimes:
            source = lifetimes[node.input()]
            source.last = max(source.last, lifetimes[node.output].last)
    views = {n.output for n in graph.nodes if n.type in free or _is_likely_view(n, lifetimes)}
    end = max(liveness.last_steps.values(), default=1) + 1
    changes = [0] * (end + 2)
    for tensor, lifetime in lifetimes.items():
        if not tensor.is_state and tensor not in views:
            changes[lifetime.first + 1] += tensor.nbytes
            changes[lifetime.last + 1] -= tensor.nbytes
    alive = [*accumulate(changes)]
    return [*(alive[liveness.steps[node]] for node in graph.nodes), alive[end]]


def out_of_place_peak(graph: Graph) -> int:
    """What a plain runtime needs: each output beside its inputs, but no copy that lowering made."""
    alive = bytes_between_nodes(graph, _LOWERING_COPIES)
    needs = (
        before + sum(tensor.nbytes for tensor in node.outputs)
        for before, node in zip(alive, graph.nodes, strict=False)
        if node.type not in (*_LOWERING_COPIES, OpType.SLICE, OpType.CONCATENATION)
    )
    return max(needs, default=0)


def _is_likely_view(node: Node, lifetimes: dict[Tensor, Lifetime]) -> bool:
    """The planner usually leaves a slice inside its source, if the source outlives it."""
    source = lifetimes.get(node.input()) if node.type == OpType.SLICE else None
    return source is not None and source.last > lifetimes[node.output].last
