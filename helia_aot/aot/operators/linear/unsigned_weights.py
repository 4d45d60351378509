"""Layers with TensorFlow 1's uint8 weights, rewritten as int8 layers with the same sums.

Less their zero point, such weights run from -255 to 255. Training leaves only one or two of a layer
outside int8. Each of those is split into parts that fit, and the input under it is repeated.
That waits until constant channels have been removed, which takes some of those weights with them.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from helia_aot.air.enums import DType, OpType, Padding
from helia_aot.air.graph import Node, Quantization, Tensor
from helia_aot.air.options import ConcatenationOptions
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.int8_layer import (
    ConvInt8,
    DenseInt8,
    DepthwiseInt8,
    Int8Layer,
    Requantization,
)
from helia_aot.errors import RECONVERT
from helia_aot.fixed_point import round_half_away

_MIDDLE = 128  # With this zero point, uint8 has the range of int8.
_WORD = 4  # Kernels are fastest on a whole number of words of channels.
_FEW_RUNS = 4  # Of repeated channels. With more, short gaps between them are repeated too.
_RUN_MACS, _PIXEL_MACS = 1200, 80  # Copying a run, and each pixel of it, costs so many products.
_CHANNELS_PER_PATCH = 8  # Patching one channel of a depthwise layer costs as much as this many.


class _UnsignedWeights(Int8Layer):
    INPUT_TYPES = {0: (DType.INT8,), 1: (DType.UINT8,)}

    symmetric_weights = None  # type: ignore[assignment]

    @classmethod
    def signature(cls) -> str:
        return "uint8 with uint8"  # As in the file. The reader has moved the activations to int8.

    @rule("uint8 weights have one scale", RECONVERT)
    def one_scale(self) -> object:
        count = len(self.weights.quant.scales) if self.weights.quant else 0
        return None if count == 1 else count

    @cached_property
    def centred_weights(self) -> np.ndarray:
        return self.weights.values.astype(np.int16) - self.weights.zero_point

    @cached_property
    def rows(self) -> np.ndarray:
        return super().rows.astype(np.int16) - self.weights.zero_point

    @cached_property
    def parts(self) -> list[np.ndarray]:
        """int8 arrays that add up to the weights. Those after the first are mostly zeros."""
        parts: list[np.ndarray] = []
        left = self.centred_weights
        while left.any() or not parts:
            parts.append(left.clip(*DType.INT8.limits).astype(np.int8))
            left = left - parts[-1]
        return parts

    def layer_with(self, source: Tensor, weights: np.ndarray) -> Node:
        """This layer, with another input and with int8 values for its weights."""
        stored = Tensor.constant(
            self.weights.name, weights, Quantization((self.weights.scale,), (0,))
        )
        return replace(self.node, inputs=[source, stored, self.bias])

    def with_repeated_channels(self, source: Tensor) -> list[Node]:
        """The input channels under a split weight come again, after the last channel."""
        (first, *rest), nodes = self.parts, list[Node]()
        sources, weights, outer = [source], [first], source.shape[:-1]
        run_macs = _RUN_MACS + _PIXEL_MACS * math.prod(outer)
        short_gap = run_macs * source.shape[-1] // self.macs()
        for part in rest:
            for run in _runs_of(
                np.count_nonzero(part.reshape(-1, part.shape[-1]), 0) > 0, short_gap
            ):
                begin = (*[0] * len(outer), run.start)
                nodes.append(rewrites.sliced(source, begin, (*outer, len(run))))
                sources.append(nodes[-1].output)
                weights.append(part[..., run])
        if not rest:
            return [self.layer_with(source, first)]
        wide = source.like("widened", (*outer, sum(part.shape[-1] for part in weights)))
        join = Node(OpType.CONCATENATION, [*sources], [wide], ConcatenationOptions(-1))
        return [*nodes, join, self.layer_with(wide, np.concatenate(weights, -1))]


def _runs_of(needed: np.ndarray, short_gap: int) -> list[range]:
    """Runs that cover the channels that are needed, in whole words if the pixels are."""
    unit = 1 if len(needed) % _WORD else _WORD
    edges = unit * np.flatnonzero(np.diff(needed.reshape(-1, unit).any(1), prepend=0, append=0))
    starts, stops = edges[::2], edges[1::2]
    if len(starts) > _FEW_RUNS:
        stays = starts[1:] - stops[:-1] > short_gap
        starts, stops = starts[[True, *stays]], stops[[*stays, True]]
    return [*map(range, starts.tolist(), stops.tolist())]


@dataclass(frozen=True)
class _RoundedOnce(Requantization):
    real_multiplier: float = 1.0

    def apply(self, sums: np.ndarray) -> np.ndarray:
        steps = round_half_away(sums * self.real_multiplier) + self.zero_point
        return np.clip(steps, self.low, self.high).astype(np.int64)


class UnsignedDense(_UnsignedWeights, DenseInt8):
    """LiteRT scales its sums in float64 and rounds them once, so it cannot become an int8 layer."""

    @cached_property
    def requantization(self) -> Requantization:
        real = self.real_multipliers().item()
        return _RoundedOnce(**vars(super().requantization), real_multiplier=real)

    def layer_with(self, source: Tensor, weights: np.ndarray) -> Node:
        stored = (weights.astype(np.int16) + _MIDDLE).astype(np.uint8)
        quant = Quantization((self.weights.scale,), (_MIDDLE,))
        inputs = [source, Tensor.constant(self.weights.name, stored, quant), self.bias]
        return replace(self.node, inputs=inputs)

    def lower(self) -> list[Node] | None:
        if len(self.parts) == 1:
            return None
        shape = (*self.node.output.shape[:-1], self.weights.shape[1])
        rows = rewrites.reshaped(self.node.input(), shape)
        return [rows, *self.with_repeated_channels(rows.output)]


class UnsignedConvolution(_UnsignedWeights, ConvInt8):
    def lower(self) -> list[Node]:
        if self.groups > 1:
            return rewrites.group_by_group(self)
        return self.with_repeated_channels(self.node.input())


class UnsignedDepthwise(_UnsignedWeights, DepthwiseInt8):
    def lower(self) -> list[Node]:
        node, source, (first, *rest) = self.node, self.node.input(), self.parts
        if not rest:
            return [self.layer_with(source, first)]
        if self.groups == 1:
            return [self._as_convolution(source, np.arange(self.channels), node.output)]
        split = np.flatnonzero(rest[0].any((0, 1, 2))).tolist()
        are_many = len(split) > max(self.channels // _CHANNELS_PER_PATCH, 1)
        if are_many and self.axes[0].dilation == 1:
            return self._with_repeated_rows()
        return self._patched(split)

    def _as_convolution(self, source: Tensor, channels: np.ndarray, output: Tensor) -> Node:
        """Some of the output's channels, which all come from the one channel of `source`."""
        weights = self.filters(self.weights.values)[channels]
        inputs = [
            source,
            Tensor.constant(self.weights.name, weights, self.weights.quant),
            rewrites.take_biases(self.bias, channels),
        ]
        return replace(self.node, type=OpType.CONV_2D, inputs=inputs, outputs=[output])

    def _patched(self, channels: list[int]) -> list[Node]:
        """The channels with split weights are made first, and later replace the layer's own."""
        source, output = self.node.input(), self.node.output
        layer = self.layer_with(source, self.parts[0])
        layer.outputs = [output.like("unpatched")]
        before, after = [], [layer]
        for channel in channels:
            group = channel * self.groups // self.channels
            plane = rewrites.sliced(source, (0, 0, 0, group), (*source.shape[:3], 1))
            patch = output.like("patch", (*output.shape[:3], 1))
            before += [plane, self._as_convolution(plane.output, np.array([channel]), patch)]
            inputs = [after[-1].output, patch, rewrites.indices("start", (0, 0, 0, channel))]
            after.append(Node(OpType.DYNAMIC_UPDATE_SLICE, [*inputs], [output.like("patched")]))
        after[-1].outputs = [output]
        return before + after

    def _with_repeated_rows(self) -> list[Node]:
        """Each row of the input comes once for each part of the weights."""
        (rows, columns), count = self.axes, len(self.parts)
        pad = rewrites.padded(self.node.input(), [(0, 0), rows.pads, columns.pads, (0, 0)])
        batch, height, width, depth = pad.output.shape
        lines = pad.output.like("lines", (batch, height, count * width, depth))
        tall = rewrites.reshaped(lines, (batch, count * height, width, depth))
        weights = np.stack(self.parts, 2).reshape(1, -1, columns.taps, self.channels)
        layer = self.layer_with(tall.output, weights)
        stride = count * rows.stride, columns.stride
        layer.options = replace(layer.options, padding=Padding.VALID, stride=stride)
        repeat = Node(OpType.CONCATENATION, [pad.output] * count, [lines], ConcatenationOptions(2))
        return [pad, repeat, tall, layer]
