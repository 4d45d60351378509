"""Rewrites that bring an int8 convolution to a form that its kernel takes."""

from dataclasses import replace

import numpy as np

from helia_aot.air.enums import OpType, Padding
from helia_aot.air.graph import Node, Quantization, Shape, Tensor
from helia_aot.air.options import ConcatenationOptions, Pair
from helia_aot.aot.operators.linear.weighted import Convolution

_WORTH_SHARING = 0.92  # Of the padded size.
_MOST_MULTIPLES = 16  # Each takes a call.


def indices(name: str, values: object) -> Tensor:
    return Tensor.constant(name, np.array(values, np.int32))


def reshaped(source: Tensor, shape: Shape) -> Node:
    return Node(OpType.RESHAPE, [source], [source.like("reshaped", shape)])


def padded(source: Tensor, pads: list[Pair]) -> Node:
    shape = tuple(length + sum(pad) for length, pad in zip(source.shape, pads, strict=True))
    return Node(OpType.PAD, [source, indices("pads", pads)], [source.like("padded", shape)])


def sliced(source: Tensor, begin: Shape, shape: Shape) -> Node:
    bounds = indices("begin", begin), indices("size", shape)
    return Node(OpType.SLICE, [source, *bounds], [source.like("sliced", shape)])


def take_channels(tensor: Tensor, axis: int, channels: np.ndarray) -> Tensor:
    """The weights of some channels, in the order given."""
    quant = tensor.quant
    if quant and quant.per_channel:
        scales = tuple(np.take(quant.scales, channels).tolist())
        quant = Quantization(scales, (quant.zero_points[0],) * len(scales), axis)
    return Tensor.constant(tensor.name, np.take(tensor.values, channels, axis), quant)


def take_biases(bias: Tensor | None, channels: np.ndarray) -> Tensor | None:
    return bias and Tensor.constant(bias.name, bias.values.reshape(-1)[channels])


def with_explicit_padding(layer: Convolution) -> list[Node]:
    node, (rows, columns) = layer.node, layer.axes
    pad = padded(node.input(), [(0, 0), rows.pads, columns.pads, (0, 0)])
    options = replace(node.options, padding=Padding.VALID)
    return [pad, replace(node, inputs=[pad.output, *node.inputs[1:]], options=options)]


def with_shared_border(layer: Convolution) -> list[Node] | None:
    """Where padding is wide, each line's left border also serves the line before as its right.

    The kernel must read on from one line into the next, so the last has a spare line after it.
    """
    node, (rows, columns) = layer.node, layer.axes
    (top, bottom), (left, right) = rows.pads, columns.pads
    height, width = top + rows.length + bottom, columns.length + right
    if (height + 1) * width > _WORTH_SHARING * height * (width + left) or columns.span > width:
        return None
    pad = padded(node.input(), [(0, 0), (top, bottom + 1), (left, right - left), (0, 0)])
    options = replace(node.options, pads=((0, -1), (0, left)), shares_border=True)
    return [pad, replace(node, inputs=[pad.output, *node.inputs[1:]], options=options)]


def with_rows_interleaved(layer: Convolution) -> list[Node] | None:
    """The rows of one stride become channels, so that a window has fewer and longer runs."""
    node, (rows, columns) = layer.node, layer.axes
    (batch, height, width, depth), count = node.input().shape, rows.stride
    if count == 1 or height % count or rows.taps % count or rows.dilation > 1 or layer.is_padded:
        return None
    apart = reshaped(node.input(), (batch * height // count, count, width, depth))
    turned = apart.output.like("interleaved", (batch * height // count, width, count, depth))
    turn = Node(OpType.TRANSPOSE, [apart.output, indices("axes", (0, 2, 1, 3))], [turned])
    image = reshaped(turned, (batch, height // count, width, count * depth))
    filters = layer.weights.values.reshape(layer.channels, -1, count, columns.taps, depth)
    filters = filters.swapaxes(2, 3).reshape(layer.channels, -1, columns.taps, count * depth)
    weights = Tensor.constant(layer.weights.name, filters, layer.weights.quant)
    options = replace(node.options, stride=(1, columns.stride), padding=Padding.VALID)
    inputs = [image.output, weights, layer.bias]
    return [apart, turn, image, replace(node, inputs=inputs, options=options)]


def without_groups(layer: Convolution) -> list[Node]:
    """One ordinary convolution, with zeros where a filter does not see a channel."""
    node, filters = layer.node, layer.filters(layer.weights.values)
    full = np.zeros((*filters.shape[:3], layer.groups, layer.group_depth), filters.dtype)
    channels = np.arange(layer.channels)
    full[channels, :, :, channels // (layer.channels // layer.groups)] = filters
    quant = layer.weights.quant and replace(layer.weights.quant, axis=0)
    weights = Tensor.constant(layer.weights.name, full.reshape(*filters.shape[:3], -1), quant)
    return [replace(node, type=OpType.CONV_2D, inputs=[node.input(), weights, layer.bias])]


def group_by_group(layer: Convolution) -> list[Node]:
    node, nodes = layer.node, []
    for group, channels in enumerate(np.arange(layer.channels).reshape(layer.groups, -1)):
        shape = (*node.input().shape[:3], layer.group_depth)
        part = sliced(node.input(), (0, 0, 0, group * layer.group_depth), shape)
        constants = take_channels(layer.weights, 0, channels), take_biases(layer.bias, channels)
        result = node.output.like(f"group{group}", (*node.output.shape[:3], len(channels)))
        nodes += [part, replace(node, inputs=[part.output, *constants], outputs=[result])]
    results: list[Tensor | None] = [convolution.output for convolution in nodes[1::2]]
    return [*nodes, Node(OpType.CONCATENATION, results, node.outputs, ConcatenationOptions(3))]


def repeating_costs_more(layer: Convolution) -> bool:
    """Whether repeating a depthwise layer's input takes more RAM than `multiple_by_multiple`."""
    source, output = layer.node.input(), layer.node.output
    multiplier = layer.channels // source.shape[3]
    apart = output.size + max(source.size, output.size)
    return 1 < multiplier <= _MOST_MULTIPLES and apart < source.size * (1 + multiplier)


def multiple_by_multiple(layer: Convolution) -> list[Node]:
    """A depthwise layer with a multiplier, as several without one, and an interleaving."""
    node, source, nodes = layer.node, layer.node.input(), []
    shape = (*node.output.shape[:3], source.shape[3])
    for multiple, channels in enumerate(np.arange(layer.channels).reshape(shape[3], -1).T):
        constants = take_channels(layer.weights, 3, channels), take_biases(layer.bias, channels)
        result = node.output.like(f"multiple{multiple}", shape)
        nodes += [replace(node, inputs=[source, *constants], outputs=[result])]
    columns = [reshaped(part.output, (part.output.size, 1)) for part in nodes]
    joined = node.output.like("multiples", (columns[0].output.size, len(columns)))
    return [
        *nodes,
        *columns,
        Node(OpType.CONCATENATION, [c.output for c in columns], [joined], ConcatenationOptions(1)),
        Node(OpType.RESHAPE, [joined], node.outputs),
    ]
