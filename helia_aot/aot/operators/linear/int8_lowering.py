"""Brings int8 convolutions and dense layers to the two forms that have kernels.

Those are a convolution with one group and no padding, and a dense layer with one row of input.
"""

from dataclasses import replace

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.air.options import ConvOptions, FullyConnectedOptions
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.dilation_phases import phase_by_phase
from helia_aot.aot.operators.linear.int8_layer import ConvInt8, DenseInt8


def lower_convolution(layer: ConvInt8, shallow: int) -> list[Node] | None:
    """Up to a depth of `shallow`, zeros in the weights cost less than splitting the groups."""
    node = layer.node
    if layer.groups > 1:
        is_shallow = node.input().shape[3] <= shallow
        return rewrites.without_groups(layer) if is_shallow else rewrites.group_by_group(layer)
    if node.options.pads:  # Lowering has seen to them.
        return None
    if layer.is_padded:
        smaller = phase_by_phase(layer) or rewrites.with_shared_border(layer)
        return smaller or rewrites.with_explicit_padding(layer)
    if node.input().size == layer.rows.shape[1]:
        weights = Tensor.constant(layer.weights.name, layer.rows, layer.weights.quant)
        inputs = [node.input(), weights, layer.bias]
        options = FullyConnectedOptions(node.options.activation)
        return [replace(node, type=OpType.FULLY_CONNECTED, inputs=inputs, options=options)]
    return None


def lower_dense(layer: DenseInt8) -> list[Node] | None:
    """Several rows share each load of the weights, as the pixels of a convolution do."""
    node, count = layer.node, layer.node.output.size // layer.channels
    if count == 1:
        return None
    pixels = rewrites.reshaped(node.input(), (1, 1, count, layer.weights.shape[1]))
    weights = Tensor.constant(layer.weights.name, layer.rows[:, None, None], layer.weights.quant)
    result = node.output.like("pixels", (1, 1, count, layer.channels))
    options = ConvOptions(activation=node.options.activation)
    return [
        pixels,
        Node(OpType.CONV_2D, [pixels.output, weights, layer.bias], [result], options),
        Node(OpType.RESHAPE, [result], node.outputs),
    ]
