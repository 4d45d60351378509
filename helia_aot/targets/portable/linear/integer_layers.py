"""int16x8 layers, and int8 depthwise layers with few outputs. `walked` explains the kernel."""

import numpy as np

from helia_aot.aot.operators import CtxBufUsage, KernelCall, KernelHelper
from helia_aot.aot.operators.linear.int8_layer import Int8Layer
from helia_aot.aot.operators.linear.int16_layers import (
    ConvInt16,
    DenseInt16,
    DepthwiseInt16,
    Int16Layer,
    Rescaling,
)
from helia_aot.aot.operators.linear.matmul import MatmulInt16
from helia_aot.aot.operators.linear.pixel_walk import WALK
from helia_aot.aot.operators.linear.weighted import DepthwiseConvolution
from helia_aot.fixed_point import INT32_MAX, activation_range
from helia_aot.targets.portable.linear.walked import Product, WalkedLayer

DEPTHWISE_BY_PIXELS = "DEPTHWISE_CONV_2D_BY_PIXELS"  # The type of a lowered node.
WEIGHTED_INTEGERS = KernelHelper("weighted_integers", headers=("fixed_point",)).taking(
    walk=WALK.field("Its weights are [tap, depth, channel]."),
    steps="int32_t: A tap's depth, over the number of values that the kernel takes at once.",
    constants="const int32_t *: For each channel: its bias, multiplier and shift. "
    "A 64-bit bias has its upper word after those.",
)
_MOST_UNROLLED = 8  # Values.
DROPPED_BITS = 16  # A fast kernel keeps only the upper word of a sum times a 16-bit multiplier.


def integer_call(
    product: Product,
    rescaling: Rescaling,
    input_zero_point: int = 0,
    routine: KernelHelper = WEIGHTED_INTEGERS,
    unroll: int = 0,
) -> KernelCall:
    (multipliers, shifts), bias = rescaling.fixed_point, rescaling.bias
    wide = not rescaling.rounds_twice and (rescaling.largest_sums + abs(bias)).max() > INT32_MAX
    low, high = activation_range(rescaling.activation, product.output)
    unroll = unroll or product.largest_unroll(_MOST_UNROLLED)
    helper = routine.specialised(
        f"c{product.channels}",
        **product.form(unroll),
        dtype=product.output.dtype,
        input_zero_point=input_zero_point,
        wide=bool(wide),
        rounds_twice=rescaling.rounds_twice,
        down=bool(shifts.max() < (0 if rescaling.rounds_twice else -DROPPED_BITS)),
        zero_point=product.output.zero_point,
        low=low,
        high=high,
    )
    constants = np.column_stack([bias, multipliers, shifts, *([bias >> 32] if wide else [])])
    return KernelCall(helper, product.fields(unroll) | {"constants": constants.astype(np.int32)})


class WalkedInt16Layer(WalkedLayer, Int16Layer):
    def kernel_calls(self) -> list[KernelCall]:
        return [integer_call(self.product.with_whole_rows(), self.rescaling)]


class Int16Dense(WalkedInt16Layer, DenseInt16):
    pass


class Int16Conv(WalkedInt16Layer, ConvInt16):
    pass


class Int16Depthwise(Int16Conv, DepthwiseInt16):
    TYPES = DepthwiseInt16.TYPES


class Int16Matmul(MatmulInt16):
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # weighted_integers, on every target.
    TAKES_RIGHT_TRANSPOSED = False

    def kernel_calls(self) -> list[KernelCall]:
        product = Product(self.left, self.node.output, self.walk, self.right, self.depth)
        return [integer_call(product, self.rescaling)]


class PixelwiseDepthwise(WalkedLayer, Int8Layer, DepthwiseConvolution):
    TYPES = (DEPTHWISE_BY_PIXELS,)

    def kernel_calls(self) -> list[KernelCall]:
        """Where no tap is left out, the input's zero point is part of the bias."""
        rescaling = Rescaling(
            np.broadcast_to(self.real_multipliers(), self.channels),
            self.bias_values if self.is_padded else self.folded_bias,
            np.full(self.channels, INT32_MAX),
            True,
            self.node.options.activation,
            self.node.output,
        )
        zero_point = self.node.input().zero_point if self.is_padded else 0
        return [integer_call(self.product, rescaling, zero_point)]
