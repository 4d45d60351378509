"""int16 convolutions and dense layers. `int16_kernel` explains the kernel."""

from functools import cached_property

from helia_aot.air.graph import Node
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.channel_groups import without_channel_groups
from helia_aot.aot.operators.linear.int16_layers import (
    ConvInt16,
    DenseInt16,
    DepthwiseInt16,
    Int16Layer,
)
from helia_aot.aot.operators.linear.pixel_walk import Geometry
from helia_aot.targets.helium.linear.int16_kernel import Int16Product, Passes, suits_tiles


class _Layer(Int16Layer):
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # weighted_s16 keeps its sums there, with Helium.

    def passes(self, geometry: Geometry, is_tiled: bool) -> Passes:
        starts = 2 * geometry.tap_offsets()
        starts = (starts if geometry.has_gaps else starts[:, 0]).reshape(-1)
        runs = self.rows.reshape(self.channels, len(starts), -1)
        return (Passes.over_tiles if is_tiled else Passes.over_runs)(starts, runs)

    @cached_property
    def product(self) -> Int16Product:
        geometry = Geometry.of(self)
        walk = geometry.walk(2, 0, 2 * self.channels)
        passes = self.passes(geometry, suits_tiles(walk, self.rescaling))
        return Int16Product(walk, passes, self.rescaling)

    def overlap(self, input_index: int) -> Overlap | None:
        return self.product.overlap()

    def compute_scratch_size(self) -> int:
        return self.product.scratch_bytes

    def kernel_calls(self) -> list[KernelCall]:
        return [self.product.call(self.node.input(), self.ctx)]


class Int16Dense(_Layer, DenseInt16):
    pass


class Int16Conv(_Layer, ConvInt16):
    def lower(self) -> list[Node] | None:
        if simpler := without_channel_groups(self):
            return simpler
        if self.is_padded:
            return rewrites.with_explicit_padding(self)
        return None


class Int16Depthwise(Int16Conv, DepthwiseInt16):
    TYPES = DepthwiseInt16.TYPES

    def lower(self) -> list[Node] | None:
        """A lane has 32 bits, which over 500 taps can fill."""
        return rewrites.without_groups(self) if self.rescaling.has_wide_sums else super().lower()

    def passes(self, geometry: Geometry, is_tiled: bool) -> Passes:
        return Passes.over_taps(2 * geometry.tap_offsets().reshape(-1), self.rows.T)
