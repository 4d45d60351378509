"""Joins a convolution with the node before it, where one of the target's kernels does both."""

from collections.abc import Iterator
from dataclasses import dataclass

from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import next_layer
from helia_aot.analysis.liveness import bytes_between_nodes
from helia_aot.aot.operators.linear.weighted import Convolution
from helia_aot.registry import RegistryContext


@dataclass(frozen=True)
class _Pair:
    nodes: list[Node]  # The two layers, with any reshapes between them.
    fused: Node


def _layer_pairs(graph: Graph, registry: RegistryContext) -> Iterator[_Pair]:
    """The choice depends on the layers' budgets."""
    readers = graph.sole_consumers()
    taken = set()
    for node in graph.nodes:
        views, reader = next_layer(node, readers)
        second = reader and registry.operator_for(reader)
        if node in taken or not isinstance(second, Convolution):
            continue
        may_merge = registry.may_merge(node, second.node)
        if fused := may_merge and second.fused_after(registry.operator_for(node)):
            taken.add(second.node)
            yield _Pair([node, *views, second.node], fused)


def once_pairs_are_fused(graph: Graph, registry: RegistryContext) -> tuple[list[int], set[Tensor]]:
    """The bytes that will be alive between the nodes, and the tensors that will not exist."""
    alive = bytes_between_nodes(graph)
    unstored: set[Tensor] = set()
    for pair in _layer_pairs(graph, registry):
        first, last = (graph.nodes.index(pair.nodes[end]) for end in (0, -1))
        if last - first < len(pair.nodes):  # No other node runs between them.
            alive[first + 1 : last + 1] = [max(alive[first], alive[last + 1])] * (last - first)
            unstored.update(node.output for node in pair.nodes[:-1])
    return alive, unstored


def fuse_layer_pairs(graph: Graph, registry: RegistryContext) -> None:
    pairs = [*_layer_pairs(graph, registry)]
    fused = {pair.nodes[0]: pair.fused for pair in pairs}
    gone = {node for pair in pairs for node in pair.nodes[1:]}
    graph.nodes = [fused.get(node, node) for node in graph.nodes if node not in gone]
