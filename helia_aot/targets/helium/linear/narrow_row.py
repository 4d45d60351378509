"""A float dense layer with one row, whose weights are int8 or float16.

Each weight is used once, so converting it would take half of the multiplier's time. Instead:

- With int8 weights, the input is converted. A chunk of it is scaled until its sizes add up to
  2^24, so that no sum of products overflows 32 bits. Rounding costs about 1e-6 of a typical sum.
- Of each two float16 weights, the integer pipe widens one, by moving its bits to their places in a
  float32. It leaves the exponent 112 too low, and takes no subnormal, so the weights are stored
  scaled up. Both are undone in the sums, which lose only what is under 1e-9 of the largest weight.
"""

from dataclasses import dataclass

import numpy as np

from helia_aot.aot.operators import CTX, KernelCall, KernelHelper
from helia_aot.aot.operators.linear.float_layers import FloatLayer
from helia_aot.arithmetic import align_up, ceil_div, even_share
from helia_aot.targets.helium.linear.float_kernel import can_skip_zeros, channel_blocks
from helia_aot.targets.helium.linear.float_tiles import LANES
from helia_aot.targets.portable.linear.float_layers import clamp_form
from helia_aot.targets.portable.linear.walked import Product

NARROW_ROW = KernelHelper("narrow_row_f32", headers=("float_math", "float_half")).taking(
    output="float *: Written in whole vectors, or pairs of them for float16.",
    weights="const void *: [depth, channel]",
    input="const float *",
    depth="int32_t",
    bias="const float *",
    scales="const float *: For int8, each channel's. For float16, the even and the odd channels'.",
    ctx=CTX.field("For int8, a chunk of the input as integers."),
)
_MOST_IN_CHUNK = 64  # Values. More would be rounded more coarsely, and take more RAM.
_FEWEST_VECTORS, _LEAST_DEPTH = 3, 16  # With less, the set-up takes what is saved.
_FEWEST_ODD_VECTORS = 13  # With fewer, so does the idle half of the last pair.
_HALF_EXPONENTS, _SUBNORMAL_BITS = 16, 10  # float16 is below 2^16, and 2^10 lifts each subnormal.
_EXPONENT_SHORTFALL = 127 - 15


@dataclass(frozen=True)
class NarrowRow:
    product: Product
    weights: np.ndarray

    @classmethod
    def of(cls, product: Product) -> "NarrowRow | None":
        weights = product.weights
        if not (product.walk.is_lone and isinstance(weights, np.ndarray)):
            return None
        vectors = ceil_div(product.channels, LANES)
        if weights.dtype == np.float16:
            can_lift = abs(weights).max() < 2 ** (_HALF_EXPONENTS - _SUBNORMAL_BITS)
            pays = can_lift and (vectors % 2 == 0 or vectors >= _FEWEST_ODD_VECTORS)
        else:
            pays = weights.dtype == np.int8 and vectors >= _FEWEST_VECTORS
        return cls(product, weights) if pays and product.depth >= _LEAST_DEPTH else None

    @property
    def _is_int8(self) -> bool:
        return self.weights.dtype == np.int8

    @property
    def _group(self) -> int:
        """The channels in one load of weights."""
        return LANES if self._is_int8 else 2 * LANES

    @property
    def _chunk(self) -> int:
        return align_up(even_share(self.product.depth, _MOST_IN_CHUNK), LANES)

    @property
    def scratch_size(self) -> int:
        return 4 * self._chunk * self._is_int8

    @property
    def output_slack(self) -> int:
        return 4 * (-self.product.channels % self._group)

    def call(self, layer: FloatLayer) -> KernelCall:
        product, weights, scales = self.product, self.weights, layer.scales
        if not self._is_int8:
            lift = _HALF_EXPONENTS - np.frexp(abs(weights).max())[1]
            weights = np.ldexp(weights, lift)
            scales = np.ldexp(np.float32(1), [-lift, _EXPONENT_SHORTFALL - lift])
        skips_zeros, channels = can_skip_zeros(product), align_up(product.channels, self._group)
        helper = NARROW_ROW.specialised(
            f"c{product.channels}",
            stored=str(weights.dtype),
            channels=product.channels,
            blocks=channel_blocks(
                channels, self._group, spare=2 - self._is_int8, fewest=skips_zeros
            ),
            unroll=2 - product.depth % 2,
            skips_zeros=skips_zeros,
            chunk=self._chunk * self._is_int8,
            **clamp_form(layer.node.options.activation),
        )
        fields = {"output": product.output, "weights": weights, "input": product.source}
        fields |= {"depth": product.depth, "bias": layer.bias_values, "scales": scales}
        return KernelCall(helper, fields | {"ctx": layer.ctx})
