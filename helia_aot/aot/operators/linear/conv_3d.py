"""A 3-D convolution, as a 2-D one over a batch of frames, whose channels hold the taps in time."""

from collections.abc import Sequence

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape
from helia_aot.air.options import GatherOptions
from helia_aot.air.verifier import check_shape
from helia_aot.air.window_geometry import Axis, window_axes
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.linear.rewrites import indices, padded
from helia_aot.errors import Unsupported


class Conv3d(AotOperator):
    """The data is [batch, time, y, x, depth], and the weights are [time, y, x, depth, channel]."""

    TYPES = (OpType.CONV_3D,)
    INPUT_TYPES = {0: (DType.FLOAT32,), 1: (DType.FLOAT32,)}
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1, 2)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel of its own.
    LOWERED_ON_LOAD = True

    @rule("The input and the weights have rank 5, and the same depth")
    def operands_fit(self) -> object:
        source, weights = self.node.input(), self.node.input(1)
        fits = len(source.shape) == len(weights.shape) == 5 and source.shape[4] == weights.shape[3]
        return None if fits and weights.size else f"{source.describe()} and {weights.describe()}"

    @rule("The bias and the output are float32, with a bias for each channel")
    def bias_fits(self) -> object:
        bias, output = self.node.optional_input(2), self.node.output
        if bias and (bias.dtype, bias.shape) != (DType.FLOAT32, self.node.input(1).shape[-1:]):
            return bias.describe()
        return None if output.dtype is DType.FLOAT32 else output.describe()

    @property
    def _time(self) -> Axis:
        options, frames, taps = self.node.options, self.node.input().shape[1], self.node.input(1)
        return Axis(frames, taps.shape[0], options.stride, options.dilation, options.frame.padding)

    def infer_shapes(self) -> Sequence[Shape]:
        source, weights, frame = self.node.input(), self.node.input(1), self.node.options.frame
        window, time = (weights.shape[1], weights.shape[2]), self._time
        axes = window_axes(source.shape[1:], window, frame.stride, frame.dilation, frame.padding)
        shape = (source.shape[0], time.outputs, *(axis.outputs for axis in axes), weights.shape[4])
        frames = max(time.outputs * time.taps, time.length + sum(time.pads))
        try:
            check_shape(source.like("frames", (source.shape[0], frames, *source.shape[2:])))
        except Unsupported as fault:
            raise Unsupported(f"its stack of frames {fault.problem}", fault.advice) from fault
        if min(shape) < 1:
            raise Unsupported(f"its window {weights.describe()} does not fit {source.describe()}")
        return [shape]

    def lower(self) -> list[Node]:
        node, time, weights = self.node, self._time, self.node.input(1)
        batch, _, height, width, depth = node.input().shape
        pad = padded(node.input(), [(0, 0), time.pads, (0, 0), (0, 0), (0, 0)])
        starts, offsets = np.arange(time.outputs) * time.stride, np.arange(time.taps)
        wanted = indices("frames", starts[:, None] + offsets * time.dilation)
        steps, filters = Builder(), weights.values.transpose(4, 1, 2, 0, 3)
        frames = steps.add(OpType.GATHER, pad.output, wanted, options=GatherOptions(axis=1))
        taps = steps.add(OpType.TRANSPOSE, frames, indices("order", [0, 1, 3, 4, 2, 5]))
        images = steps.reshape(taps, (batch * time.outputs, height, width, time.taps * depth))
        constants = filters.reshape(*filters.shape[:3], -1), *node.present_inputs[2:3]
        result = steps.add(OpType.CONV_2D, images, *constants, options=node.options.frame)
        steps.store(result, node.output)
        return [pad, *steps.nodes]
