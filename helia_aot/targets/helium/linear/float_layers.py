"""Float layers. `float_kernel` explains what Helium adds to the portable ones."""

from helia_aot.aot.operators.base import Overlap
from helia_aot.targets.helium.linear.float_kernel import LaneKernel, choose_tile
from helia_aot.targets.portable.linear import float_layers as portable


class _Tiled(portable.WalkedFloatLayer):
    KERNEL = LaneKernel

    def overlap(self, input_index: int) -> Overlap | None:
        """A tile writes its last pixel while it still reads the input of its first."""
        walk, tile = self.product.walk, choose_tile(self.product)
        ahead = (tile.pixels // walk.pool[1] - 1) * walk.pixel_bytes if tile else 0
        return Overlap(at_most=(walk.overlap().at_most or 0) - ahead)


class FloatDense(_Tiled, portable.FloatDense):
    pass


class FloatConv(_Tiled, portable.FloatConv):
    pass


class FloatDepthwise(portable.FloatDepthwise):
    KERNEL = LaneKernel


class FloatMatmul(portable.FloatMatmul):
    KERNEL = LaneKernel
