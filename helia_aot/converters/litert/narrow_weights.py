"""Weight-only quantisation puts a DEQUANTIZE before each float layer, which can do without it."""

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Tensor

_CHANNEL_AXES: dict[str, int] = {
    OpType.CONV_2D: 0,
    OpType.DEPTHWISE_CONV_2D: 3,
    OpType.FULLY_CONNECTED: 0,
}
# Widening weights at run time halves the speed, so a layer with fewer gets float ones.
_FEWEST_WEIGHTS = 1024


def keep_weights_narrow(graph: Graph) -> None:
    """Makes dynamic-range layers of them, whose weights stay int8 in flash."""
    producers = graph.producers()
    for node in graph.nodes:
        source, weights = node.optional_input(0), node.optional_input(1)
        if node.type in _CHANNEL_AXES and source and weights and source.dtype is DType.FLOAT32:
            widening = producers.get(weights)
            narrow = widening and widening.type == OpType.DEQUANTIZE and widening.optional_input(0)
            if narrow and _suits(narrow, _CHANNEL_AXES[node.type]):
                node.inputs[1] = narrow


def _suits(weights: Tensor, channel_axis: int) -> bool:
    quant = weights.quant
    if not (quant and weights.is_constant and weights.dtype is DType.INT8):
        return False
    by_channel = not quant.per_channel or quant.axis == channel_axis
    return by_channel and weights.size >= _FEWEST_WEIGHTS and not any(quant.zero_points)
