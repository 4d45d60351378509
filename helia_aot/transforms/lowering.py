"""Replaces each node by the simpler ones that its operator asks for."""

from collections.abc import Iterator

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Node
from helia_aot.errors import CompileError, Unsupported
from helia_aot.registry import RegistryContext


def lower_nodes(graph: Graph, registry: RegistryContext) -> None:
    graph.rewrite(lambda node: _lower(node, registry))


def _parts(node: Node, registry: RegistryContext) -> list[Node] | None:
    try:
        parts = registry.operator_for(node).lower()
    except Unsupported as refusal:
        raise CompileError(refusal.at(node.describe())) from refusal
    for part in parts or ():
        part.id = part.id or node.id
    return parts


def _lower(node: Node, registry: RegistryContext) -> Iterator[Node]:
    if (parts := _parts(node, registry)) is None:
        yield node
    for part in parts or ():
        for subgraph in part.subgraphs:
            lower_nodes(subgraph, registry)
        yield from _lower(part, registry)


def make_convolutions_plain(graph: Graph, registry: RegistryContext) -> None:
    """Lowers transposed and 3-D convolutions early, so that later passes see ordinary ones."""
    special = (OpType.TRANSPOSE_CONV, OpType.CONV_3D)
    graph.rewrite(lambda node: _parts(node, registry) if node.type in special else None)
