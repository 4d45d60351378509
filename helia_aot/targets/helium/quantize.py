"""QUANTIZE from floats, which multiplies by the scale's reciprocal in two parts.

The reference divides, and then rounds. Two parts are precise enough that the product is nearly
always the same float as that quotient, and `_reciprocal_parts` proves it wherever it matters.
"""

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.elementwise import conversions
from helia_aot.aot.operators.elementwise.map_loop import map_routine
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import round_half_away

IN_PARTS = map_routine(
    "quantize",
    1,
    scale="float: This and the range serve the C, which divides.",
    zero_point="int32_t",
    reciprocal="float: A little under the scale's.",
    remainder="float: What that lacks.",
    low="float",
    high="float",
)
_LANES = 8
_SPLITS = 8  # Ways to split the reciprocal that are tried.
_NEAR = np.arange(-3, 4, dtype=np.int32)  # Floats to either side of a tie that are checked.


class Quantize(conversions.Quantize):
    def output_slack(self) -> int:
        return -self.node.output.size % _LANES * self.node.output.dtype.size

    def call(self) -> KernelCall:
        call, output = super().call(), self.node.output
        parts = call.helper.values["ordinary_scale"] and _reciprocal_parts(output)
        if not parts:
            return call
        helper = IN_PARTS.specialised(output.dtype, **call.helper.values, in_parts=True)
        return KernelCall(helper, {**call.fields, "reciprocal": parts[0], "remainder": parts[1]})


def _reciprocal_parts(output: Tensor) -> tuple[np.float32, np.float32] | None:
    """Both are positive, so the product never falls as the input rises, and infinity stays so."""
    scale, (lowest, highest) = np.float32(output.scale), output.dtype.limits
    ties = (np.arange(lowest, highest) - output.zero_point + 0.5).astype(np.float32) * scale
    inputs = np.add.outer(ties.view(np.int32), _NEAR).view(np.float32)
    wanted, most = round_half_away(inputs / scale), np.float32(1) / scale
    for _ in range(_SPLITS):
        most = np.float32(most * np.float32(1 - 2**-22))
        rest = np.float32(1 / float(scale) - float(most))
        fused = inputs.astype(np.float64) * float(most) + inputs * rest  # Exact, in 53 bits.
        if np.array_equal(round_half_away(fused.astype(np.float32)), wanted):
            return most, rest
    return None
