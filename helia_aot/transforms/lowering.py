"""Replaces each node by the simpler ones that its operator asks for."""

from collections.abc import Iterator

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Node
from helia_aot.errors import CompileError, Unsupported
from helia_aot.registry import RegistryContext


def lower_nodes(graph: Graph, registry: RegistryContext) -> None:
    graph.nodes = [lowered for node in graph.nodes for lowered in _lower(node, registry)]


def _lower(node: Node, registry: RegistryContext) -> Iterator[Node]:
    try:
        replacements = registry.operator_for(node).lower()
    except Unsupported as refusal:
        raise CompileError(refusal.at(node.describe())) from refusal
    if replacements is None:
        yield node
        return
    for replacement in replacements:
        replacement.id = replacement.id or node.id
        for subgraph in replacement.subgraphs:
            lower_nodes(subgraph, registry)
        yield from _lower(replacement, registry)


def make_convolutions_plain(graph: Graph, registry: RegistryContext) -> None:
    """Lowers transposed and 3-D convolutions early, so that later passes see ordinary ones."""
    nodes = []
    for node in graph.nodes:
        is_special = node.type in (OpType.TRANSPOSE_CONV, OpType.CONV_3D)
        for part in (registry.operator_for(node).lower() if is_special else None) or [node]:
            part.id = node.id
            nodes.append(part)
    graph.nodes = nodes
