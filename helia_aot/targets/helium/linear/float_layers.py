"""Float layers. `float_kernel` explains what Helium adds to the portable ones."""

from helia_aot.aot.operators.base import Overlap
from helia_aot.targets.helium.linear.float_kernel import LaneKernel, choose_tile, writes_last
from helia_aot.targets.portable.linear import float_layers as portable


class _Tiled(portable.WalkedFloatLayer):
    KERNEL = LaneKernel

    def overlap(self, input_index: int) -> Overlap | None:
        if writes_last(self.product):
            return Overlap(at_most=self.node.input().nbytes)
        tile = choose_tile(self.product)
        return self.product.walk.overlap(tile.pixels if tile else 1)


class FloatDense(_Tiled, portable.FloatDense):
    pass


class FloatConv(_Tiled, portable.FloatConv):
    pass


class FloatDepthwise(portable.FloatDepthwise):
    KERNEL = LaneKernel


class FloatMatmul(portable.FloatMatmul):
    KERNEL = LaneKernel
