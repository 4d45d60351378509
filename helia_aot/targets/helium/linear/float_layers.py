"""Float convolutions and dense layers. `float_kernel` explains the kernel."""

from functools import cached_property

import numpy as np

from helia_aot.air.graph import Node
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.channel_groups import without_channel_groups
from helia_aot.aot.operators.linear.float_layers import (
    ConvFloat,
    DenseFloat,
    DepthwiseFloat,
    FloatLayer,
)
from helia_aot.aot.operators.linear.pixel_walk import Geometry, PixelWalk
from helia_aot.aot.operators.linear.weighted import Dense, DepthwiseConvolution
from helia_aot.targets.helium.linear.float_kernel import LANES, FloatProduct

_FEWEST_HALVED = 1024  # Widening halves the speed, so a layer with fewer weights keeps float32.


class _Layer(FloatLayer):
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # weighted_f32, with and without Helium.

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


class FloatDense(_Layer, DenseFloat):
    TYPES = DenseFloat.TYPES


class FloatConv(_Layer, ConvFloat):
    TYPES = ConvFloat.TYPES

    def lower(self) -> list[Node] | None:
        if simpler := without_channel_groups(self):
            return simpler
        # With dilation, a window can miss the input altogether, and the kernel's loops run once.
        if any(not stretch.taps for stretch in (*self.walk.rows, *self.walk.columns)):
            return rewrites.with_explicit_padding(self)
        return None

    def takes_max_pool(self, rows: Axis, columns: Axis) -> bool:
        """Only the end of a line, and the end of the last image, can cut a window short."""
        has_images_after = self.node.output.shape[0] > 1
        return not (rows.pads[0] or columns.pads[0] or (rows.pads[1] and has_images_after))


class FloatDepthwise(FloatConv, DepthwiseFloat):
    TYPES = DepthwiseFloat.TYPES
