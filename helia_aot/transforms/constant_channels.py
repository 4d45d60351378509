"""Removes the channels of int8 layers that cannot change a result.

Training with weight decay leaves many channels whose output is the same for every input. Interval
arithmetic proves which. A later layer takes such a channel into its bias, and then nothing needs
to compute it. The same goes for a channel that later layers multiply only by zeros.

The reverse can pay too. Where a target's depthwise kernels are faster with a few more channels,
some are computed twice, and later layers multiply the copies by zeros.
"""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import RESHAPES
from helia_aot.aot.operators.linear.int8_layer import ConvInt8, DenseInt8, DepthwiseInt8, Int8Layer
from helia_aot.aot.operators.linear.rewrites import take_biases, take_channels
from helia_aot.aot.operators.linear.weighted import Convolution, Dense
from helia_aot.aot.operators.movement.pads import margins
from helia_aot.fixed_point import activation_range, wrap32
from helia_aot.registry import RegistryContext

_POOLS = (OpType.MAX_POOL_2D, OpType.AVERAGE_POOL_2D)
_CHANNEL_UNIT = 4  # Kernels are fastest, and need no unaligned loads, on whole words.
_FINE_ENOUGH = 1 / 8  # Below this multiplier, the nearest bias gives exactly the wanted value.

Range = np.ndarray  # [(least, most), channel]


@dataclass
class _Channels:
    """A layer's output channels, followed as far as the layers that mix them.

    In each tensor on the way, an element's channel is its flat index modulo their count.
    """

    producer: Node
    count: int
    ranges: dict[Tensor, Range]
    depthwise: list[Node] = field(default_factory=list)
    mixers: list[Node] = field(default_factory=list)
    escapes: bool = False  # Something else sees them, so all must stay.


def remove_constant_channels(graph: Graph, registry: RegistryContext) -> None:
    # From the end, since a channel may be needed only by one that is itself removed.
    for channels in reversed(_trace(graph, registry)):
        for node in channels.producer, *channels.depthwise:
            _restate_constants(_layer(node, registry), channels.ranges[node.output])
        if not channels.escapes:
            _choose_channels(channels, registry)


def _layer(node: Node, registry: RegistryContext) -> Int8Layer:
    return cast(Int8Layer, registry.operator_for(node))


def _restate_constants(layer: Int8Layer, known: Range) -> None:
    """Gives constant channels zero weights and an ordinary scale, in case some have to stay.

    Their own scales are extreme, and would force the whole layer into the wide requantising form.
    """
    node, weights, constant = layer.node, layer.weights, known[0] == known[1]
    if not (weights.quant and weights.quant.per_channel) or constant.all() or not constant.any():
        return
    typical = np.flatnonzero(~constant)[np.argmin(layer.real_multipliers()[~constant])]
    wanted = (known[0] - node.output.zero_point) / layer.real_multipliers()[typical]
    if layer.real_multipliers()[typical] > _FINE_ENOUGH or np.abs(wanted).max() > 2**30:
        return
    scales = np.where(constant, weights.quant.scales[typical], weights.quant.scales)
    values = weights.values.copy()
    np.moveaxis(values, layer.CHANNEL_AXIS, 0)[constant] = 0
    bias = np.where(constant, np.rint(wanted), layer.bias_values).astype(np.int32)
    node.inputs[1:] = [
        replace(weights, data=values, quant=replace(weights.quant, scales=tuple(scales.tolist()))),
        Tensor.constant(f"{weights.name}/bias", bias),
    ]


def _trace(graph: Graph, registry: RegistryContext) -> list[_Channels]:
    traced: list[_Channels] = []
    owners: dict[Tensor, _Channels] = {}
    for node in graph.nodes:
        operator = registry.operator_for(node)
        source = node.optional_input(0)
        channels = owners.get(source) if source else None
        known = channels.ranges[source] if channels and source else None
        understood = False
        if isinstance(operator, Int8Layer) and _mixes_channels(operator):
            depth = operator.weights.shape[-1]
            understood = channels is not None and depth % channels.count == 0
            if channels and understood:
                channels.mixers.append(node)
            result = _output_range(operator, known if understood else None)
            traced.append(_Channels(node, operator.channels, {node.output: result}))
            owners[node.output] = traced[-1]
        elif channels and known is not None and _has_whole_pixels(node, channels.count):
            if (
                isinstance(operator, DepthwiseInt8)
                and operator.channels == operator.groups == channels.count
            ):
                channels.depthwise.append(node)
                channels.ranges[node.output] = _output_range(operator, known)
            elif (kept := _range_through(node, known)) is not None:
                channels.ranges[node.output] = kept
            if understood := node.output in channels.ranges:
                owners[node.output] = channels
        for tensor in node.inputs[understood:]:
            if tensor in owners:
                owners[tensor].escapes = True
    for tensor, channels in owners.items():
        channels.escapes |= tensor.is_state or tensor in graph.outputs
    return traced


def _has_whole_pixels(node: Node, count: int) -> bool:
    return len(node.outputs) == 1 and (node.output.shape or (1,))[-1] % count == 0


def _mixes_channels(layer: Int8Layer) -> bool:
    return isinstance(layer, DenseInt8) or (isinstance(layer, ConvInt8) and layer.groups == 1)


def _range_through(node: Node, known: Range) -> Range | None:
    """Each channel's range after a node that keeps its channels apart and stores none of them."""
    rank = len(node.input().shape)
    if node.type in RESHAPES:
        return known
    if node.type in _POOLS:
        return np.clip(known, *activation_range(node.options.activation, node.output))
    if node.type == OpType.PAD and not any(margins(node.input(1), rank)[-1]):
        return _with_padding(known, node.output)
    if node.type == OpType.MEAN and rank - 1 not in node.input(1).values.ravel() % rank:
        return np.array([[-128], [127]]).repeat(known.shape[1], 1)
    return None


def _seen_range(layer: Int8Layer, known: Range) -> Range:
    """The range under a weight, which may fall on padding."""
    is_padded = isinstance(layer, Convolution) and layer.is_padded
    return _with_padding(known, layer.node.input()) if is_padded else known


def _with_padding(known: Range, tensor: Tensor) -> Range:
    zero_point = tensor.zero_point
    return np.stack([np.minimum(known[0], zero_point), np.maximum(known[1], zero_point)])


def _output_range(layer: Int8Layer, known: Range | None) -> Range:
    requantization = layer.requantization
    sums = requantization.least_sums, requantization.most_sums
    if not requantization.is_monotonic:
        return np.array([[requantization.low], [requantization.high]]).repeat(layer.channels, 1)
    if known is not None:
        seen = _seen_range(layer, known).astype(np.int32)
        if isinstance(layer, DepthwiseInt8):
            sums = layer.sum_range(*seen[..., None])
        else:
            sums = layer.sum_range(*np.tile(seen, layer.rows.shape[1] // seen.shape[1]))
    return np.stack([*map(requantization.apply, sums)])


def _choose_channels(channels: _Channels, registry: RegistryContext) -> None:
    count, needed = channels.count, np.zeros(channels.count, bool)
    mixers = [_layer(node, registry) for node in channels.mixers]
    for mixer in mixers:
        least, most = _seen_range(mixer, channels.ranges[mixer.node.input()])
        needed |= (least != most) & mixer.rows.reshape(-1, count).any(axis=0)
    spare = -needed.sum() % _CHANNEL_UNIT if needed.any() else _CHANNEL_UNIT
    needed[np.flatnonzero(~needed)[:spare]] = True
    kept = np.flatnonzero(needed)
    if channels.depthwise:
        # A convolution's deeper input mostly takes lanes that were idle, so it is not counted.
        growing = _layer(channels.producer, registry), *(m for m in mixers if isinstance(m, Dense))
        macs = sum(layer.macs() for layer in growing) / channels.producer.output.size
        kept = np.resize(kept, registry.target.costs.depthwise_channels(len(kept), macs))
    if np.array_equal(kept, range(count)):
        return
    for mixer in mixers:
        _keep_inputs(mixer, needed, len(kept), channels.ranges[mixer.node.input()][0])
    for node in channels.producer, *channels.depthwise:
        axis = 3 if node.type == OpType.DEPTHWISE_CONV_2D else 0
        bias = take_biases(node.optional_input(2), kept)
        node.inputs[1:] = [take_channels(node.input(1), axis, kept), bias]
    for tensor in channels.ranges:
        tensor.shape = (*tensor.shape[:-1], tensor.shape[-1] // count * len(kept))


def _keep_inputs(mixer: Int8Layer, needed: np.ndarray, depth: int, values: np.ndarray) -> None:
    """The `values` of the other channels go into the bias, and zero weights fill up `depth`."""
    node, weights = mixer.node, mixer.weights
    by_channel = mixer.rows.reshape(mixer.channels, -1, len(needed))
    offsets = np.where(needed, 0, values - node.input().zero_point)
    bias = wrap32(mixer.bias_values + by_channel.sum(axis=1, dtype=np.int64) @ offsets)
    remaining = np.full((*by_channel.shape[:2], depth), weights.zero_point, weights.values.dtype)
    remaining[..., : needed.sum()] = weights.values.reshape(by_channel.shape)[..., needed]
    remaining = remaining.reshape(*weights.shape[:-1], -1)
    node.inputs[1:] = [
        replace(weights, shape=remaining.shape, data=remaining),
        Tensor.constant(f"{weights.name}/bias", bias.astype(np.int32)),
    ]
