"""Joins a convolution with the node before it, where one of the target's kernels does both."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from helia_aot.air.enums import OpType, Padding
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import next_layer
from helia_aot.analysis.liveness import bytes_between_nodes
from helia_aot.aot.operators.linear.weighted import Convolution
from helia_aot.aot.operators.movement.pads import Pad
from helia_aot.registry import RegistryContext


@dataclass(frozen=True)
class _Pair:
    nodes: list[Node]  # The two layers, with any reshapes between them.
    fused: Node


def absorb_padding(graph: Graph, registry: RegistryContext) -> None:
    """Keras and PyTorch put a PAD before many a strided layer. Runs after lowering."""
    producers, readers = graph.producers(), graph.sole_consumers()
    for node in graph.nodes:
        layer = registry.operator_for(node)
        if not (isinstance(layer, Convolution) and layer.takes_padding() and not layer.is_padded):
            continue
        before = producers.get(node.input()) if node.input() in readers else None
        pad = before and before.type == OpType.PAD and registry.operator_for(before)
        if not isinstance(pad, Pad) or pad.node.input().quant != node.input().quant:
            continue
        images, rows, columns, channels = pad.margins
        is_narrow = max(rows) < layer.axes[0].span and max(columns) < layer.axes[1].span
        if is_narrow and not any(images + channels) and not pad.node.input().is_state:
            node.inputs[0] = pad.node.input()
            node.options = replace(node.options, padding=Padding.VALID, pads=(rows, columns))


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
