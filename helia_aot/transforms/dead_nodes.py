"""Drops nodes whose results nothing uses."""

from helia_aot.air.graph import Graph
from helia_aot.analysis.liveness import live_nodes
from helia_aot.registry import RegistryContext


def drop_dead_nodes(graph: Graph, registry: RegistryContext) -> None:
    graph.nodes = live_nodes(graph.nodes, graph.outputs)
