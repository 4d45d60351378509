"""Rough figures for the passes that trade speed against memory."""

from collections.abc import Iterable

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph
from helia_aot.analysis.liveness import bytes_between_nodes
from helia_aot.aot.operators import AotOperator
from helia_aot.aot.operators.linear.weighted import WeightedLayer

# How many percent of speed 1% more of the model's memory must buy.
SPEED_FOR_RAM = 0.35
SPEED_FOR_FLASH = 0.18
_TYPICAL_CODE = 8000
_LOWERING_COPIES = (OpType.PAD, OpType.GATHER, OpType.RESHAPE)


def estimated_cycles(operator: AotOperator) -> int:
    node = operator.node
    if isinstance(operator, WeightedLayer):
        return operator.macs() * node.input().dtype.size // 8 + 3 * node.output.size
    return 0 if operator.view() else sum(tensor.nbytes for tensor in node.outputs) // 2


def estimated_flash(operators: Iterable[AotOperator]) -> int:
    weights = {layer.weights for layer in operators if isinstance(layer, WeightedLayer)}
    return _TYPICAL_CODE + sum(tensor.nbytes for tensor in weights)


def out_of_place_peak(graph: Graph) -> int:
    """What a plain runtime needs: each output beside its inputs, but no copy that lowering made."""
    alive = bytes_between_nodes(graph, _LOWERING_COPIES)
    needs = (
        before + sum(tensor.nbytes for tensor in node.outputs)
        for before, node in zip(alive, graph.nodes, strict=False)
        if node.type not in (*_LOWERING_COPIES, OpType.SLICE, OpType.CONCATENATION)
    )
    return max(needs, default=0)
