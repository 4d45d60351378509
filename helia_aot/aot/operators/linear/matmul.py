"""BATCH_MATMUL. With one constant matrix on the right, it becomes a dense layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.options import BatchMatmulOptions, FullyConnectedOptions
from helia_aot.aot.operators.base import CtxBufUsage, Overlap, rule
from helia_aot.aot.operators.common_rules import KeepsType
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.float_layers import FloatLayer, weight_scales
from helia_aot.aot.operators.linear.int16_layers import Rescaling, unfit_bias
from helia_aot.aot.operators.linear.pixel_walk import PixelWalk, Stretch
from helia_aot.errors import RECONVERT, Unsupported
from helia_aot.fixed_point import ACTIVATION_BOUNDS


@dataclass(frozen=True)
class DenseMatmulOptions(BatchMatmulOptions):
    """A product that was a dense layer. Its bias is the third input."""

    activation: Activation = Activation.NONE
    int32_sums: bool = False


class Matmul(KeepsType):
    """[..., row, depth] times [..., depth, channel], unless the options transpose either."""

    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (2,)
    CTX_BUF_USAGE: ClassVar[CtxBufUsage | None] = CtxBufUsage.NO_CTX  # Until a target's class says.
    TAKES_RIGHT_TRANSPOSED: bool  # What the kernel reads.

    @rule("Both sides have rank 2 or more")
    def ranks(self) -> object:
        return next((t.describe() for t in (self.left, self.right) if len(t.shape) < 2), None)

    @cached_property
    def options(self) -> DenseMatmulOptions:
        return DenseMatmulOptions(**vars(self.node.options))

    @property
    def left(self) -> Tensor:
        return self.node.input(0)

    @property
    def right(self) -> Tensor:
        return self.node.input(1)

    @property
    def bias(self) -> Tensor | None:
        return self.node.optional_input(2)

    @property
    def depth(self) -> int:
        return self.left.shape[-2 if self.options.transpose_left else -1]

    @property
    def channel_axis(self) -> int:
        return len(self.right.shape) - (2 if self.options.transpose_right else 1)

    @property
    def channels(self) -> int:
        return self.right.shape[self.channel_axis]

    @property
    def bias_values(self) -> np.ndarray:
        return self.bias.values.reshape(-1) if self.bias else np.zeros(self.channels)

    def infer_shapes(self) -> Sequence[Shape]:
        left, right = self.left, self.right
        misfit = Unsupported(f"it cannot multiply {left.describe()} by {right.describe()}")
        if (
            not (left.size and right.size)
            or self.depth * self.channels != math.prod(right.shape[-2:])
            or len(self.bias_values) != self.channels
        ):
            raise misfit
        try:
            batches = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        except ValueError as error:
            raise misfit from error
        return [(*batches, math.prod(left.shape[-2:]) // self.depth, self.channels)]

    def sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        left = left.swapaxes(-1, -2) if self.options.transpose_left else left
        return left @ (right.swapaxes(-1, -2) if self.options.transpose_right else right)

    def macs(self) -> int:
        return self.node.output.size * self.depth

    def fits_dense_layer(self) -> bool:
        return self.right.is_constant and self.right.size == self.depth * self.channels

    def lower(self) -> list[Node] | None:
        node, options, inputs = self.node, self.options, self.node.inputs
        if options.transpose_left:
            nodes, left = _transposed(self.left)
            options = replace(options, transpose_left=False)
            return [*nodes, replace(node, inputs=[left, *inputs[1:]], options=options)]
        is_dense = self.fits_dense_layer()
        if options.transpose_right != (is_dense or self.TAKES_RIGHT_TRANSPOSED):
            nodes, right = _transposed(self.right)
            options = replace(options, transpose_right=not options.transpose_right)
            return [*nodes, replace(node, inputs=[self.left, right, *inputs[2:]], options=options)]
        if not is_dense:
            return None
        right = self.right
        rows = right.values.reshape(self.channels, -1)
        weights = Tensor.constant(right.name, rows, right.quant and replace(right.quant, axis=0))
        dense = FullyConnectedOptions(options.activation)
        return [Node(OpType.FULLY_CONNECTED, [self.left, weights, self.bias], node.outputs, dense)]

    @cached_property
    def walk(self) -> PixelWalk:
        """Each batch is a line, and its rows are the pixels."""
        *batches, rows, _ = self.node.output.shape

        def starts(side: Tensor) -> list[int]:
            size = math.prod(side.shape[-2:]) * side.dtype.size
            offsets = np.arange(0, side.nbytes, size).reshape(side.shape[:-2])
            return np.broadcast_to(offsets, batches).reshape(-1).tolist()

        lines = [Stretch(1, *at) for at in zip(starts(self.left), starts(self.right), strict=True)]
        size = self.left.dtype.size
        return PixelWalk(lines, [Stretch(rows)], 0, self.depth * size, self.channels * size)

    def overlap(self, input_index: int) -> Overlap | None:
        return self.walk.overlap() if input_index == 0 else None


def _transposed(side: Tensor) -> tuple[list[Node], Tensor]:
    """`side` with its last two axes swapped, and the nodes that make it."""
    *batches, rows, columns = range(len(side.shape))
    order = [*batches, columns, rows]
    if side.is_constant:
        quant = side.quant
        if quant and quant.per_channel:
            quant = replace(quant, axis=order[quant.axis])
        return [], Tensor.constant(side.name, side.values.transpose(order).copy(), quant)
    result = side.like("transposed", tuple(side.shape[axis] for axis in order))
    return [Node(OpType.TRANSPOSE, [side, rewrites.indices("order", order)], [result])], result


class MatmulFloat(Matmul):
    TYPES = (OpType.BATCH_MATMUL,)
    INPUT_TYPES = {0: (DType.FLOAT32,), 1: (DType.FLOAT32, DType.INT8)}
    TAKES_RIGHT_TRANSPOSED = False

    bias_type = FloatLayer.bias_type

    @rule("An int8 right side has a zero point of 0, and one scale or one for each column")
    def symmetric_weights(self) -> object:
        quant = self.right.quant
        if self.right.dtype is not DType.INT8 or len(self.right.shape) < 2:
            return None
        if not quant:
            return "no scale"
        along = quant.axis, len(quant.scales)
        if quant.per_channel and along != (self.channel_axis, self.channels):
            return f"{len(quant.scales)} scales along axis {quant.axis}"
        return next(filter(None, quant.zero_points), None)

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        scales = weight_scales(self.right, self.channels)
        sums = self.sums(inputs[0].astype(np.float64), inputs[1]) * (
            1 if scales is None else scales
        )
        return [np.clip(sums + self.bias_values, *ACTIVATION_BOUNDS[self.options.activation])]


class MatmulInt8(Matmul):
    TYPES = (OpType.BATCH_MATMUL,)
    INPUT_TYPES = {0: (DType.INT8,), 1: (DType.INT8,)}
    TAKES_RIGHT_TRANSPOSED = True

    @rule("Both sides and the output have one scale each", RECONVERT)
    def quantised(self) -> object:
        tensors = self.left, self.right, self.node.output
        counts = [len(tensor.quant.scales) if tensor.quant else 0 for tensor in tensors]
        return None if counts == [1, 1, 1] else f"{counts} scales"

    @rule("Left scale × right scale ÷ output scale is under 127", RECONVERT)
    def scale_range(self) -> object:
        return None if self.multiplier < 127 else self.multiplier

    @rule("A dense layer's bias is int32", RECONVERT)
    def bias_range(self) -> object:
        return self.bias.dtype if self.bias and self.bias.dtype is not DType.INT32 else None

    @property
    def multiplier(self) -> float:
        return self.left.scale * self.right.scale / self.node.output.scale

    @property
    def rounds_twice(self) -> bool:
        return True

    @cached_property
    def rescaling(self) -> Rescaling:
        output = self.node.output
        largest = self.depth * self.left.dtype.limits[0] * self.right.dtype.limits[0]
        return Rescaling(
            np.full(self.channels, self.multiplier),
            self.bias_values.astype(np.int64),
            np.full(self.channels, largest),
            self.rounds_twice,
            self.options.activation,
            output,
        )

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        left = inputs[0].astype(np.int64) - self.left.zero_point
        right = inputs[1].astype(np.int64) - self.right.zero_point
        return [self.rescaling.apply(self.sums(left, right))]

    def fits_dense_layer(self) -> bool:
        right = self.right
        return super().fits_dense_layer() and right.dtype is DType.INT8 and not right.zero_point


class MatmulInt16(MatmulInt8):
    INPUT_TYPES = {0: (DType.INT16,), 1: (DType.INT16, DType.INT8)}

    @rule("Every zero point is 0", RECONVERT)
    def symmetric(self) -> object:
        return self.left.zero_point or self.right.zero_point or self.node.output.zero_point or None

    @rule("A dense layer's bias is int32 or int64, and under 2^46", RECONVERT)
    def bias_range(self) -> object:
        return unfit_bias(self.bias)

    @property
    def rounds_twice(self) -> bool:
        return self.bias.dtype is DType.INT32 if self.bias else self.options.int32_sums
