"""uint8 FULLY_CONNECTED: the target's int8 matrix product, and then LiteRT's rounding."""

import math

import numpy as np

from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.linear.unsigned_weights import UnsignedDense
from helia_aot.targets.portable.recurrent.sums import UsesSums

ROUND_ONCE = KernelHelper("round_once", headers=("fixed_point", "bit_length")).taking(
    sums="const int32_t *",
    output="int8_t *",
    count="int32_t",
    fraction="uint32_t[2]: Of the multiplier, with 63 bits after the point. The low word is first.",
    exponent="int32_t: Of the multiplier.",
    zero_point="int32_t",
    low="int32_t",
    high="int32_t",
)


class RoundedDense(UsesSums, UnsignedDense):
    @property
    def sum_count(self) -> int:
        return self.channels

    def kernel_calls(self) -> list[KernelCall]:
        source, output, requantization = self.node.input(), self.node.output, self.requantization
        (weights,), bias, sums = self.parts, self.folded_bias, self.sums_place()
        fraction, exponent = math.frexp(self.real_multipliers().item())
        fields = {
            "sums": sums,
            "count": self.channels,
            "fraction": np.array([fraction * 2**63], "<u8").view("<u4").tolist(),
            "exponent": exponent,
            "zero_point": requantization.zero_point,
            "low": requantization.low,
            "high": requantization.high,
        }
        calls = []
        for row in range(output.size // self.channels):
            calls += self.product_calls(
                Address(source, row * weights.shape[1]), weights, bias, sums
            )
            results = Address(output, row * self.channels)
            calls.append(KernelCall(ROUND_ONCE, fields | {"output": results}))
        return calls
