"""Rough figures for the passes that trade speed against memory."""

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph
from helia_aot.analysis.liveness import bytes_between_nodes

_LOWERING_COPIES = (OpType.PAD, OpType.GATHER, OpType.RESHAPE)


def out_of_place_peak(graph: Graph) -> int:
    """What a plain runtime needs: each output beside its inputs, but no copy that lowering made."""
    alive = bytes_between_nodes(graph, _LOWERING_COPIES)
    needs = (
        before + sum(tensor.nbytes for tensor in node.outputs)
        for before, node in zip(alive, graph.nodes, strict=False)
        if node.type not in (*_LOWERING_COPIES, OpType.SLICE, OpType.CONCATENATION)
    )
    return max(needs, default=0)
