"""Float convolutions, dense layers and matrix products. `walked` explains the kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.air.enums import Activation, DType
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators import CtxBufUsage, KernelCall, KernelHelper, Overlap
from helia_aot.aot.operators.linear.float_layers import (
    ConvFloat,
    DenseFloat,
    DepthwiseFloat,
    FloatLayer,
    is_stored_as_halves,
    weight_scales,
)
from helia_aot.aot.operators.linear.matmul import MatmulFloat
from helia_aot.aot.operators.linear.pixel_walk import WALK
from helia_aot.fixed_point import ACTIVATION_BOUNDS
from helia_aot.targets.portable.linear.walked import Product, WalkedLayer

_HEADERS = "float_bits", "float_half", "float_sum"
WEIGHTED_F32 = KernelHelper("weighted_f32", headers=_HEADERS).taking(
    walk=WALK.field("Its weights are [tap, depth, channel]."),
    steps="int32_t: A tap's depth, over the number of values that the kernel takes at once.",
    bias="const float *",
    scales="const float *: Of int8 weights.",
)
_WIDE = 8  # Channels or values. With fewer of either, a layer unrolls further and skips no zeros.
_MOST_UNROLLED = 48  # Products in one step.
BLOCK = 4  # Channels whose sums the C makes together.


def clamp_form(activation: Activation) -> dict[str, Any]:
    """A template's `low` and `high`, each None if there is no bound."""
    low, high = (x if np.isfinite(x) else None for x in ACTIVATION_BOUNDS[activation])
    return {"low": low, "high": high}


@dataclass(frozen=True)
class FloatKernel:
    product: Product
    bias: np.ndarray
    activation: Activation
    scales: np.ndarray | None  # Of int8 weights.

    def variant(self) -> dict[str, Any]:
        """The template's values that a target chooses.

        After a ReLU about half of the inputs are 0, and their products can be left out.
        """
        product, weights = self.product, self.product.weights
        finite = isinstance(weights, np.ndarray) and bool(np.isfinite(weights).all())
        finite &= bool(np.isfinite(self.bias).all())
        is_wide = min(product.depth, product.channels) >= _WIDE
        most = 2 if is_wide else min(_WIDE, max(1, _MOST_UNROLLED // product.channels))
        return {
            "unroll": product.largest_unroll(most),
            "finite": finite,
            "skips_zeros": finite and is_wide,
            "writes_last": False,
        }

    def call(self) -> KernelCall:
        product, variant = self.product, self.variant()
        values = product.form(variant["unroll"]) | variant | clamp_form(self.activation)
        fields = product.fields(variant["unroll"]) | {"bias": self.bias, "scales": self.scales}
        return KernelCall(WEIGHTED_F32.specialised(f"c{product.channels}", **values), fields)


class WalkedFloatLayer(WalkedLayer, FloatLayer):
    KERNEL = FloatKernel

    def stored_weights(self) -> np.ndarray:
        """A float16 model arrives widened, and is narrowed again without loss."""
        weights = super().stored_weights()
        return weights.astype(np.float16) if is_stored_as_halves(weights) else weights

    def kernel_calls(self) -> list[KernelCall]:
        activation = self.node.options.activation
        return [self.KERNEL(self.product, self.bias_values, activation, self.scales).call()]


class FloatDense(WalkedFloatLayer, DenseFloat):
    def last_block(self) -> int:
        """The fewest channels that are written only when all of a row has been read."""
        return self.channels if self.channels <= BLOCK else 1 if self.channels % BLOCK else BLOCK

    def overlap(self, input_index: int) -> Overlap | None:
        if not self.product.walk.is_lone:
            return super().overlap(input_index)
        written_early = DType.FLOAT32.size * (self.channels - self.last_block())
        return Overlap(at_most=-written_early or self.node.input().nbytes)


class FloatConv(WalkedFloatLayer, ConvFloat):
    def takes_max_pool(self, rows: Axis, columns: Axis) -> bool:
        """Only the end of a line, and the end of the last image, can cut a window short."""
        has_images_after = self.node.output.shape[0] > 1
        return not (rows.pads[0] or columns.pads[0] or (rows.pads[1] and has_images_after))


class FloatDepthwise(FloatConv, DepthwiseFloat):
    TYPES = DepthwiseFloat.TYPES


class FloatMatmul(MatmulFloat):
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # weighted_f32, on every target.
    KERNEL = FloatKernel

    def kernel_calls(self) -> list[KernelCall]:
        bias, scales = self.bias_values.astype(np.float32), weight_scales(self.right, self.channels)
        product = Product(self.left, self.node.output, self.walk, self.right, self.depth)
        return [self.KERNEL(product, bias, self.options.activation, scales).call()]
