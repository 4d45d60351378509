"""Convolutions and dense layers on float32 data, with float32, float16 or int8 weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators.base import CtxBufUsage, Overlap, rule
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.channel_groups import without_channel_groups
from helia_aot.aot.operators.linear.float_kernel import LANES, FloatProduct
from helia_aot.aot.operators.linear.pixel_walk import Geometry, PixelWalk
from helia_aot.aot.operators.linear.weighted import (
    Convolution,
    Dense,
    DepthwiseConvolution,
    WeightedLayer,
)
from helia_aot.fixed_point import ACTIVATION_BOUNDS

_FEWEST_HALVED = 1024  # Widening halves the speed, so a layer with fewer weights keeps float32.


def weight_scales(weights: Tensor, channels: int) -> np.ndarray | None:
    """What each channel's sum is multiplied by, if the weights are int8."""
    if weights.dtype is not DType.INT8 or not weights.quant:
        return None
    return np.broadcast_to(weights.quant.scales, channels).astype(np.float32)


class FloatLayer(WeightedLayer):
    INPUT_TYPES = {0: (DType.FLOAT32,), 1: (DType.FLOAT32, DType.INT8)}
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # weighted_f32, with and without Helium.

    @rule("The bias is float32")
    def bias_type(self) -> object:
        return self.bias.dtype if self.bias and self.bias.dtype is not DType.FLOAT32 else None

    @rule("int8 weights have a scale, and a zero point of 0")
    def symmetric_weights(self) -> object:
        quant = self.weights.quant
        if self.weights.dtype is not DType.INT8:
            return None
        return next(filter(None, quant.zero_points), None) if quant else "no scale"

    @cached_property
    def scales(self) -> np.ndarray | None:
        return weight_scales(self.weights, self.channels)

    @cached_property
    def bias_values(self) -> np.ndarray:
        return self.bias.values.reshape(-1) if self.bias else np.zeros(self.channels, np.float32)

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        sums = self.sums(inputs[0], inputs[1]) * (1 if self.scales is None else self.scales)
        bounds = ACTIVATION_BOUNDS[self.node.options.activation]
        return [np.clip(sums + self.bias_values, *bounds)]

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry.of(self, self.node.epilogue.pool)

    @cached_property
    def _stored_weights(self) -> np.ndarray:
        """Channels last. A float16 model arrives widened, and is narrowed again without loss."""
        weights = np.ascontiguousarray(np.moveaxis(self.weights.values, self.CHANNEL_AXIS, -1))
        if weights.dtype == np.float32 and weights.size >= _FEWEST_HALVED:
            with np.errstate(over="ignore"):
                halves = weights.astype(np.float16)
            if (halves == weights).all():
                return halves
        return weights

    @cached_property
    def walk(self) -> PixelWalk:
        geometry = self.geometry
        tap_bytes = self._stored_weights.nbytes // (geometry.rows.taps * geometry.columns.taps)
        return geometry.walk(4, tap_bytes, 4 * self.channels)

    @property
    def _sums_across(self) -> bool:
        """A convolution's taps must be whole vectors, so that each value always has one lane."""
        depth = self.weights.shape[-1]
        in_step = isinstance(self, Dense) or depth % LANES == 0
        return self.channels == 1 and depth >= 2 * LANES and in_step

    def overlap(self, input_index: int) -> Overlap | None:
        return self.walk.overlap()

    def kernel_calls(self) -> list[KernelCall]:
        geometry, depthwise = self.geometry, isinstance(self, DepthwiseConvolution)
        tap_step = 4 * geometry.depth * (geometry.columns.dilation if geometry.has_gaps else 1)
        product = FloatProduct(
            self.walk,
            self._stored_weights,
            self.bias_values,
            1 if depthwise else geometry.depth,
            self.node.options.activation,
            self.scales,
            tap_step if depthwise or geometry.has_gaps else 0,
            is_tall=geometry.rows.taps > 1,
            is_depthwise=depthwise,
            sums_across=self._sums_across,
        )
        return [product.call(self.node.input(), self.node.output)]


class DenseFloat(FloatLayer, Dense):
    TYPES = (OpType.FULLY_CONNECTED,)


class ConvFloat(FloatLayer, Convolution):
    TYPES = (OpType.CONV_2D,)

    def lower(self) -> list[Node] | None:
        if simpler := without_channel_groups(self):
            return simpler
        # With dilation, a window can miss the input altogether, and the kernel's loops run once.
        if any(not stretch.taps for stretch in (*self.walk.rows, *self.walk.columns)):
            return rewrites.with_explicit_padding(self)
        return None


class DepthwiseFloat(ConvFloat, DepthwiseConvolution):
    TYPES = (OpType.DEPTHWISE_CONV_2D,)
