"""Replaces each node by the simpler ones that its operator asks for."""

from collections.abc import Iterator

from helia_aot.air.graph import Graph, Node
from helia_aot.errors import CompileError, Unsupported
from helia_aot.registry import RegistryContext
from helia_aot.transforms.transposes import merge_transposes


def lower_nodes(graph: Graph, registry: RegistryContext) -> None:
    graph.rewrite(lambda node: _lower(node, registry))
    merge_transposes(graph)


def _lower(node: Node, registry: RegistryContext) -> Iterator[Node]:
    try:
        parts = registry.operator_for(node).lower()
    except Unsupported as refusal:
        raise CompileError(refusal.at(node.describe())) from refusal
    if parts is None:
        yield node
    for part in parts or ():
        part.id = part.id or node.id
        for subgraph in part.subgraphs:
            lower_nodes(subgraph, registry)
        yield from _lower(part, registry)
