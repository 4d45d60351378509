"""Float layers. `float_kernel` explains what Helium adds to the portable ones."""

from helia_aot.targets.helium.linear.float_kernel import LaneKernel
from helia_aot.targets.portable.linear import float_layers as portable


class FloatDense(portable.FloatDense):
    TYPES = portable.FloatDense.TYPES
    KERNEL = LaneKernel


class FloatConv(portable.FloatConv):
    TYPES = portable.FloatConv.TYPES
    KERNEL = LaneKernel


class FloatDepthwise(portable.FloatDepthwise):
    TYPES = portable.FloatDepthwise.TYPES
    KERNEL = LaneKernel


class FloatMatmul(portable.FloatMatmul):
    TYPES = portable.FloatMatmul.TYPES
    KERNEL = LaneKernel
