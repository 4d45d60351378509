"""Requantising for a kernel whose sums all have the same scale, so that its constants are scalars.

The forms are those of `requantize.py`. kernels/one_scale.*.j2 have the code.
"""

import numpy as np

from helia_aot.aot.operators.elementwise.scaled import Ends
from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.fixed_point import INT32_MAX, Gain, wrap32
from helia_aot.targets.helium.linear.requantize import Scaling, scaling_of

HEADERS = ("fixed_point", "requantize")
ONE_SCALE = {
    "multiplier": "int32_t",
    "zero_point": "int32_t",
    "factor": "int32_t",
    "bias": "int32_t: The kernel adds this to each sum first.",
}


def one_scale(gain: Gain, sums: tuple[int, int], ends: Ends, bias: int = 0) -> Scaling:
    """With one channel. `sums` are the least and the most, with the bias."""
    if max(map(abs, sums)) > INT32_MAX:  # They may wrap round to anything.
        sums = -INT32_MAX - 1, INT32_MAX
    multipliers, shifts, least, most = np.array([[gain.multiplier, gain.shift, *sums]]).T
    layer = Requantization(multipliers, shifts, least, most, ends.zero_point, ends.low, ends.high)
    return scaling_of(layer, wrap32([bias]))


def scale_fields(scaling: Scaling) -> dict[str, int]:
    """Those of ONE_SCALE, for a gain with no shift to the left."""
    return {name: int(values[0]) for name, values in scaling.constants.items()} | scaling.fields
