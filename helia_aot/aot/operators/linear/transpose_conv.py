"""A transposed convolution of any type, as an ordinary one with a channel for each phase."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from helia_aot.air.enums import DType, OpType, Padding
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.window_geometry import window_axes
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.linear.rewrites import (
    indices,
    padded,
    reshaped,
    sliced,
    take_biases,
    take_channels,
)
from helia_aot.arithmetic import ceil_div
from helia_aot.errors import Unsupported


@dataclass(frozen=True)
class _Phases:
    """Along one axis, output `stride * q + r` sums input `q - j` times tap `r + stride * j`."""

    stride: int
    taps: int  # Of each phase.
    pads: tuple[int, int]  # For the input, so that every q has its taps.
    steps: int  # Values of q, from 0.
    skipped: int  # Outputs before the first one that is wanted.


class TransposeConv(AotOperator):
    """Inputs are the output's shape, weights [channel, y, x, depth], the data, and a bias."""

    TYPES = (OpType.TRANSPOSE_CONV,)
    INPUT_TYPES = {2: (DType.INT8, DType.INT16, DType.FLOAT32)}
    REQUIRED_INPUTS = 3
    CONSTANT_INPUTS = (0, 1, 3)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel of its own.
    LOWERED_ON_LOAD = True

    @rule("The input, the weights and the output have rank 4")
    def ranks(self) -> object:
        shape, weights, source = self.node.present_inputs[:3]
        ranks = len(source.shape), len(weights.shape), shape.size
        return ranks if ranks != (4, 4, 4) or shape.dtype is not DType.INT32 else None

    def infer_shapes(self) -> Sequence[Shape]:
        wanted, weights, source = self.node.present_inputs[:3]
        shape = (source.shape[0], *wanted.values.reshape(-1)[1:3].tolist(), weights.shape[0])
        bias, scales = (
            self.node.optional_input(3),
            len(weights.quant.scales) if weights.quant else 1,
        )
        if (
            min(*shape, *weights.shape) < 1
            or weights.shape[3] != source.shape[3]
            or (bias and bias.shape != shape[3:])
            or scales not in (1, shape[3])
        ):
            raise Unsupported(f"{weights.describe()} cannot turn {source.describe()} into {shape}")
        self._phases(shape)
        return [shape]

    def _phases(self, shape: Shape) -> list[_Phases]:
        options, weights, source = self.node.options, self.node.input(1), self.node.input(2)
        window = weights.shape[1], weights.shape[2]
        forward = window_axes(shape, window, options.stride, (1, 1), options.padding)
        phases = []
        for axis, length in zip(forward, source.shape[1:3], strict=True):
            if axis.outputs != length:
                raise Unsupported(
                    f"its output {shape} does not match its input {source.describe()}"
                )
            taps = ceil_div(axis.taps, axis.stride)
            steps = max(length, (axis.pads[0] + axis.length - 1) // axis.stride + 1)
            phases.append(
                _Phases(axis.stride, taps, (taps - 1, steps - length), steps, axis.pads[0])
            )
        return phases

    def lower(self) -> list[Node]:
        node, (batch, _, _, channels) = self.node, self.node.output.shape
        rows, columns = self._phases(node.output.shape)
        every_phase = np.tile(np.arange(channels), rows.stride * columns.stride)
        weights = take_channels(node.input(1), 0, every_phase)
        weights = Tensor.constant(
            weights.name, _by_phase(node.input(1), rows, columns), weights.quant
        )
        bias = node.optional_input(3)

        pad = padded(node.input(2), [(0, 0), rows.pads, columns.pads, (0, 0)])
        phased = node.output.like("phases", (batch, rows.steps, columns.steps, len(every_phase)))
        convolution = Node(
            OpType.CONV_2D,
            [pad.output, weights, take_biases(bias, every_phase)],
            [phased],
            replace(node.options, padding=Padding.VALID, stride=(1, 1)),
        )
        lines, run = batch * rows.steps, columns.stride * channels
        split = reshaped(phased, (lines, columns.steps, rows.stride, run))
        swapped = phased.like("interleaved", (lines, rows.stride, columns.steps, run))
        swap = Node(OpType.TRANSPOSE, [split.output, indices("order", [0, 2, 1, 3])], [swapped])
        whole = reshaped(
            swapped, (batch, rows.steps * rows.stride, columns.steps * columns.stride, channels)
        )
        crop = sliced(whole.output, (0, rows.skipped, columns.skipped, 0), node.output.shape)
        return [pad, convolution, split, swap, whole, replace(crop, outputs=node.outputs)]


def _by_phase(weights: Tensor, rows: _Phases, columns: _Phases) -> np.ndarray:
    channels, height, width, depth = weights.shape
    extra = (0, rows.taps * rows.stride - height), (0, columns.taps * columns.stride - width)
    whole = np.pad(weights.values, ((0, 0), *extra, (0, 0)), constant_values=weights.zero_point)
    split = whole.reshape(channels, rows.taps, rows.stride, columns.taps, columns.stride, depth)
    by_phase = split[:, ::-1, :, ::-1].transpose(2, 4, 0, 1, 3, 5)
    return by_phase.reshape(-1, rows.taps, columns.taps, depth)
