"""Folds a float batch norm that follows a ReLU into the weights of the next layer.

Converters fold only one that comes before the ReLU. Folding saves a pass, and lets the layer see
the ReLU's zeros, whose products it can skip.
"""

from dataclasses import dataclass, replace

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import Activation, DType, OpType, Padding
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import RESHAPES, ends_in_relu
from helia_aot.air.options import ConcatenationOptions
from helia_aot.aot.operators.linear.float_layers import FloatLayer, is_stored_as_halves
from helia_aot.aot.operators.linear.weighted import Convolution
from helia_aot.registry import RegistryContext

_MOST_PADDING = 1 / 8  # Of a line.
_LEAST_GAIN = 2.0**-60  # Less could make weights subnormal, which then miss the huge padding.


@dataclass(frozen=True)
class _Norm:
    """source * gains + offsets, with one of each for every channel."""

    source: Tensor
    gains: np.ndarray
    offsets: np.ndarray


def fold_batch_norms(graph: Graph, registry: RegistryContext) -> None:
    producers, sole = graph.producers(), graph.sole_consumers()

    def fold(node: Node) -> list[Node] | None:
        layer = registry.operator_for(node)
        if not (isinstance(layer, FloatLayer) and layer.weights in sole):
            return None
        norm = _norm_before(node.input(), producers, sole, registry)
        return _folded(layer, norm) if norm else None

    graph.rewrite(fold)


def _norm_before(
    tensor: Tensor,
    producers: dict[Tensor, Node],
    sole: dict[Tensor, Node],
    registry: RegistryContext,
) -> _Norm | None:
    constants = []
    for kind in OpType.ADD, OpType.MUL:
        while tensor in sole and (node := producers.get(tensor)) and node.type in RESHAPES:
            tensor = node.input()
        node = producers.get(tensor) if tensor in sole else None
        if not (node and node.type == kind and registry.is_built_in(node)):
            return None
        if node.options.activation is not Activation.NONE:
            return None
        source, constant = sorted(node.present_inputs, key=lambda operand: operand.is_constant)
        by_channel = constant.size == 1 or constant.shape[-1:] == (constant.size,)
        if not (constant.is_constant and by_channel and source.shape == tensor.shape):
            return None
        constants.append(constant.values.reshape(-1).astype(np.float64))
        tensor = source
    offsets, gains = constants
    if len(offsets) != len(gains) or not _is_rectified(tensor, producers):
        return None
    return _Norm(tensor, gains, offsets)


def _is_rectified(tensor: Tensor, producers: dict[Tensor, Node]) -> bool:
    while not tensor.is_state and (node := producers.get(tensor)):
        if node.type not in (*RESHAPES, OpType.MAX_POOL_2D):
            return ends_in_relu(node)
        tensor = node.input()
    return False


def _folded(layer: FloatLayer, norm: _Norm) -> list[Node] | None:
    node, weights, steps = layer.node, layer.weights, Builder(layer.node.id)
    is_narrow = weights.dtype is not DType.FLOAT32 or is_stored_as_halves(weights.values)
    is_grouped = isinstance(layer, Convolution) and layer.groups > 1
    if is_narrow or is_grouped or node.type == OpType.DEPTHWISE_CONV_2D:
        return None
    if weights.shape[-1] % len(norm.gains) or np.abs(norm.gains).min() < _LEAST_GAIN:
        return None
    gains, offsets = (np.resize(values, weights.shape[-1]) for values in (norm.gains, norm.offsets))
    with np.errstate(all="ignore"):
        scaled = (weights.values * gains).astype(np.float32)
        shifts = (weights.values * offsets).reshape(layer.channels, -1).sum(axis=1)
        bias = (layer.bias_values + shifts).astype(np.float32)
        blank = (-offsets / gains).astype(np.float32)  # What the norm turns into 0.
    if not all(np.isfinite(values).all() for values in (scaled, bias, blank)):
        return None
    source = steps.add(OpType.RESHAPE, norm.source, result=node.input().shape)
    options = node.options
    if isinstance(layer, Convolution) and layer.is_padded:
        if not (padded := _pad_line(steps, layer, source, blank)):
            return None
        source, options = padded, replace(options, padding=Padding.VALID, pads=None)
    constants = Tensor.constant(weights.name, scaled), Tensor.constant("bias", bias)
    return [*steps.nodes, replace(node, inputs=[source, *constants], options=options)]


def _pad_line(
    steps: Builder, layer: Convolution, source: Tensor, blank: np.ndarray
) -> Tensor | None:
    """Only a lone line can be padded where it lies. Wide padding would cost more than it saves."""
    along = int(source.shape[1] == 1)
    line, across = layer.axes[along], layer.axes[1 - along]
    is_lone = source.size == line.length * len(blank) and not any(across.pads)
    if not is_lone or min(line.pads) < 0 or sum(line.pads) > line.length * _MOST_PADDING:
        return None

    def shape(pixels: int) -> tuple[int, ...]:
        return (1, 1, pixels, len(blank)) if along else (1, pixels, 1, len(blank))

    before, after = ([np.resize(blank, shape(count))] if count else [] for count in line.pads)
    parts = [Tensor.constant("blank", part) for part in before] + [source] + after
    options, result = ConcatenationOptions(1 + along), shape(line.length + sum(line.pads))
    return steps.add(OpType.CONCATENATION, *parts, options=options, result=result)
