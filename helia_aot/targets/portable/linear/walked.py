"""What the layers that are computed a pixel at a time share, whatever their arithmetic.

Weights are stored as [tap, depth, channel]. A *block* of channels keeps its sums in registers
while each input value multiplies a row of weights. `pixel_walk` leaves out taps in the padding.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators import CtxBufUsage, Overlap
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.channel_groups import without_channel_groups
from helia_aot.aot.operators.linear.pixel_walk import Geometry, PixelWalk
from helia_aot.aot.operators.linear.weighted import Convolution, DepthwiseConvolution, WeightedLayer


@dataclass(frozen=True)
class Product:
    """The product of each window of the input with the weights."""

    source: Tensor
    output: Tensor
    walk: PixelWalk
    weights: Tensor | np.ndarray
    depth: int  # Input values under each tap, for one channel.
    tap_step: int = 0  # In bytes, if the values of a row of taps are not one run.
    is_tall: bool = False  # The window has more than one row.
    is_depthwise: bool = False
    zeros: float = 0  # The share of the input that is expected to be 0.

    @property
    def channels(self) -> int:
        return self.weights.shape[-1]

    def form(self, unroll: int) -> dict[str, Any]:
        """What the code depends on, if it takes `unroll` values of the depth in each step."""
        return {
            "walk": self.walk.form(),
            "channels": self.channels,
            "stored": str(self.weights.dtype),
            "depthwise": self.is_depthwise,
            "tall": self.is_tall and not self.walk.is_lone,
            "tap_step": self.tap_step,
            "unroll": unroll,
        }

    def fields(self, unroll: int) -> dict[str, Any]:
        walk = self.walk.fields(self.source, self.weights, self.output)
        return {"walk": walk, "steps": self.depth // unroll}

    def with_whole_rows(self) -> "Product":
        """If every window has the same run of taps in a row, that run counts as one deep tap."""
        first, *others = self.walk.columns
        if others or first.weights or first.weights_skip or self.tap_step:
            return self
        walk = replace(self.walk, columns=[replace(first, taps=1)])
        return replace(self, walk=walk, depth=self.depth * first.taps)

    def largest_unroll(self, most: int) -> int:
        return max(count for count in range(1, most + 1) if self.depth % count == 0)


class WalkedLayer(WeightedLayer):
    # weighted_f32 and weighted_integers, on every target.
    CTX_BUF_USAGE: ClassVar[CtxBufUsage | None] = CtxBufUsage.NO_CTX

    def stored_weights(self) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(self.weights.values, self.CHANNEL_AXIS, -1))

    @cached_property
    def product(self) -> Product:
        source, output, weights = self.node.input(), self.node.output, self.stored_weights()
        geometry = Geometry.of(self, self.node.epilogue.pool).with_rows_joined()
        size = source.dtype.size
        tap_bytes = weights.nbytes // (geometry.rows.taps * geometry.columns.taps)
        tap_step = size * geometry.depth * (geometry.columns.dilation if geometry.has_gaps else 1)
        depthwise = isinstance(self, DepthwiseConvolution)
        return Product(
            source,
            output,
            geometry.walk(size, tap_bytes, size * self.channels),
            weights,
            1 if depthwise else geometry.depth,
            tap_step if depthwise or geometry.has_gaps else 0,
            is_tall=geometry.rows.taps > 1,
            is_depthwise=depthwise,
            zeros=self.node.budget.zeros,
        )

    def lower(self) -> list[Node] | None:
        if not isinstance(self, Convolution):
            return None
        if simpler := without_channel_groups(self):
            return simpler
        # With dilation, a window can miss the input altogether, and the kernel's loops run once.
        walk = self.product.walk
        if any(not stretch.taps for stretch in (*walk.rows, *walk.columns)):
            return rewrites.with_explicit_padding(self)
        return None

    def overlap(self, input_index: int) -> Overlap | None:
        return self.product.walk.overlap()
