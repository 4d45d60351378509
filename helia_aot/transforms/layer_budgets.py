"""Tells each int8 convolution what RAM and flash are worth, in cycles.

Larger chunks spend less of their time on starting and stopping loops, and so does unrolled code.
Both are priced so that 1% more of the model's memory must buy a set gain in speed. A layer far
below the model's peak can use the difference as scratch at no cost, and every layer may use part of
what running in place saves.
"""

from collections import defaultdict

from helia_aot.air.graph import Graph, Tensor
from helia_aot.analysis.liveness import bytes_between_nodes
from helia_aot.aot.operators.linear.int8_layer import Int8Layer
from helia_aot.registry import RegistryContext
from helia_aot.transforms.estimates import out_of_place_peak


def set_layer_budgets(graph: Graph, registry: RegistryContext) -> None:
    operators = map(registry.operator_for, graph.nodes)
    layers = [operator for operator in operators if isinstance(operator, Int8Layer)]
    alive = bytes_between_nodes(graph)
    plain_peak = out_of_place_peak(graph)
    # The bands of a layer share their weights, and get one budget so as to share their code.
    in_use: defaultdict[Tensor | None, int] = defaultdict(int)
    for step, node in enumerate(graph.nodes):
        in_use[node.optional_input(1)] = max(
            in_use[node.optional_input(1)], *alive[step : step + 2]
        )
    peak = max(alive[0], alive[-1], *(in_use[layer.weights] for layer in layers))
    rooms = {layer: max(0, plain_peak - in_use[layer.weights]) for layer in layers}
    for layer, budget in registry.target.costs.budgets(layers, rooms, peak).items():
        layer.node.budget = budget
