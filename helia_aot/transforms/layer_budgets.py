"""Tells each int8 convolution what RAM and flash are worth, in cycles.

Larger chunks spend less of their time on starting and stopping loops, and so does unrolled code.
Both are priced so that 1% more of the model's memory must buy a set gain in speed. A layer far
below the model's peak can use the difference as scratch at no cost, and every layer may use part of
what running in place saves. Layers of any type also learn how many zeros their input should hold.
"""

from collections import defaultdict
from dataclasses import replace

from helia_aot.air.budget import POOLED_ZEROS, RELU_ZEROS
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import RESHAPES, ends_in_relu
from helia_aot.analysis.liveness import bytes_between_nodes, out_of_place_peak
from helia_aot.aot.operators.linear.int8_layer import Int8Layer
from helia_aot.aot.operators.linear.weighted import WeightedLayer
from helia_aot.registry import RegistryContext
from helia_aot.targets.costs import Costs
from helia_aot.transforms.layer_pairs import once_pairs_are_fused

_MINOR_SHARE = 0.02  # Of a graph's products.
_MIXES = (OpType.AVERAGE_POOL_2D, OpType.MEAN, OpType.REDUCE_MAX)
_KEEP_ZEROS = {*RESHAPES, OpType.MAX_POOL_2D, OpType.PAD, OpType.SLICE, OpType.CONCATENATION}


def set_layer_budgets(graph: Graph, registry: RegistryContext) -> None:
    operators = [*map(registry.operator_for, graph.nodes)]
    layers = [operator for operator in operators if isinstance(operator, Int8Layer)]
    _share_memory(graph, layers, bytes_between_nodes(graph), registry.target.costs)
    alive, unstored = once_pairs_are_fused(graph, registry)  # This depends on the first budgets.
    if unstored:
        _share_memory(graph, layers, alive, registry.target.costs)
    producers = graph.producers()
    macs = {one.node: one.macs() for one in operators if isinstance(one, WeightedLayer)}
    minor = _MINOR_SHARE * sum(macs.values())
    for node, count in macs.items():
        zeros = _expected_zeros(node.input(), producers)
        node.budget = replace(node.budget, zeros=zeros, is_minor=count < minor)


def _share_memory(graph: Graph, layers: list[Int8Layer], alive: list[int], costs: Costs) -> None:
    plain_peak = out_of_place_peak(graph)
    # The bands of a layer share their weights, and get one budget so as to share their code.
    in_use: defaultdict[Tensor | None, int] = defaultdict(int)
    for step, node in enumerate(graph.nodes):
        in_use[node.optional_input(1)] = max(
            in_use[node.optional_input(1)], *alive[step : step + 2]
        )
    peak = max(alive[0], alive[-1], *(in_use[layer.weights] for layer in layers))
    rooms = {layer: max(0, plain_peak - in_use[layer.weights]) for layer in layers}
    for layer, budget in costs.budgets(layers, rooms, peak, max(0, plain_peak - peak)).items():
        layer.node.budget = budget


def _expected_zeros(tensor: Tensor, producers: dict[Tensor, Node]) -> float:
    """The share of its values that a ReLU should have made 0. A mean leaves hardly any."""
    seen, share = set(), RELU_ZEROS
    while (node := producers.get(tensor)) and node not in seen:
        seen.add(node)
        if node.type in _MIXES or not node.varying_inputs:
            return 0
        if node.type == OpType.MAX_POOL_2D or node.epilogue.pool != (1, 1):
            share = POOLED_ZEROS
        source = node.varying_inputs[0]
        if tensor.dtype is DType.FLOAT32 and node.type not in _KEEP_ZEROS:
            return share * ends_in_relu(node)
        if source.quant != tensor.quant:  # Any other node only moves the values.
            is_computed = source.dtype is tensor.dtype and source.dtype is DType.INT8
            return share * (is_computed and tensor.zero_point == DType.INT8.limits[0])
        tensor = source
    return 0
