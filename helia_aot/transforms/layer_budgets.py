"""Tells each int8 convolution what RAM and flash are worth, in cycles.

Larger chunks spend less of their time on starting and stopping loops, and so does unrolled code.
Both are priced so that 1% more of the model's memory must buy a set gain in speed. A layer far
below the model's peak can use the difference as scratch at no cost, and every layer may use part of
what running in place saves.
"""

from collections import defaultdict

from helia_aot.air.graph import Graph, Tensor
from helia_aot.analysis.liveness import bytes_between_nodes
from helia_aot.aot.operators.linear.conv_int8 import ConvInt8
from helia_aot.aot.operators.linear.conv_plan import MOST_CHANNELS, Budget
from helia_aot.aot.operators.linear.int8_layer import Int8Layer
from helia_aot.aot.operators.linear.lowered import LoweredOptions
from helia_aot.aot.operators.linear.weighted import Convolution
from helia_aot.registry import RegistryContext
from helia_aot.transforms.estimates import (
    SPEED_FOR_FLASH,
    SPEED_FOR_RAM,
    estimated_cycles,
    estimated_flash,
    out_of_place_peak,
)

_TYPICAL_SCRATCH = 1024
_DOZEN_SUMS = 48  # Bytes for each channel. With fewer pixels, requantising is mostly set-up.
_MOST_FAST_KERNELS = 10  # In a deeper model, the shapes with the fewest outputs get compact code.
_UNROLLED_PRODUCTS = 2400  # Shared among the shapes, at about 8 bytes each.
_MOST_LAYERS = 32  # Beyond this, the kernels that a model must have leave less code for those two.
_COMPACT_DEPTHWISE = 0.7  # With less than this share of that code left.
_MOST_UNROLLED = 320  # A loop instruction reaches 4 KB.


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
    cycles, flash = sum(map(estimated_cycles, layers)), estimated_flash(layers)
    busiest = sorted(layers, key=lambda layer: -layer.node.output.size)
    shapes = dict.fromkeys(layer.weights.shape for layer in busiest if isinstance(layer, ConvInt8))
    share = min(1, _MOST_LAYERS / max(len({layer.weights for layer in layers}), 1)) ** 2
    fast_shapes = [*shapes][: max(1, int(share * _MOST_FAST_KERNELS))]
    most_unrolled = min(int(share * _UNROLLED_PRODUCTS) // max(len(shapes), 1), _MOST_UNROLLED)
    for layer in layers:
        if isinstance(layer, Convolution):
            node, compact = layer.node, layer.weights.shape not in fast_shapes
            if not isinstance(layer, ConvInt8):  # Depthwise layers share kernels, so go together.
                compact = share < _COMPACT_DEPTHWISE
            room = max(0, plain_peak - in_use[layer.weights])
            dozen = _DOZEN_SUMS * layer.channels
            if isinstance(layer, ConvInt8) and layer.channels > MOST_CHANNELS:  # Not in place.
                room = max(0, room - min(node.input().nbytes, node.output.nbytes))
                dozen = min(dozen, room + 2 * _TYPICAL_SCRATCH)
            budget = Budget(
                free_scratch=max(_TYPICAL_SCRATCH, room * 2 // 3, dozen),
                free_overall=max(room + _TYPICAL_SCRATCH, dozen * 4 // 3),
                gain_per_scratch_byte=SPEED_FOR_RAM / (peak + _TYPICAL_SCRATCH),
                cycles_per_flash_byte=SPEED_FOR_FLASH * cycles / flash,
                most_unrolled=0 if compact else most_unrolled,
                compact=compact,
            )
            node.options = LoweredOptions.of(node.options, budget=budget)
