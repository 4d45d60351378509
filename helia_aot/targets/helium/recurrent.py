"""The int8 recurrent layers, with Helium's matrix product."""

import math
from typing import Any

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.elementwise.scaled import Ends
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.recurrent.base import row_of
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.fixed_point import Gain, wrap32
from helia_aot.targets.helium.linear.dense_int8 import requantize_call
from helia_aot.targets.helium.linear.lane_sums import LaneSums
from helia_aot.targets.helium.linear.one_scale import one_scale
from helia_aot.targets.helium.linear.requantize import GROUP
from helia_aot.targets.helium.reach import VECTOR_BYTES
from helia_aot.targets.portable.recurrent import lstm, svdf

SVDF_STEP = KernelHelper("svdf_step", headers=("fixed_point",)).taking(
    sums="int32_t *: The filters' features on entry, and the units' sums on return.",
    features="void *: Working memory.",
    memory="void *: From the newest value to the oldest. Some filters lie side by side.",
    weights="const void *: In the same order.",
    biases="const int32_t *",
    multiplier="int32_t",
    zero_point="int32_t",
)
_MOST_UNROLLED = 6  # Vectors in the memory of a unit.
_CARRIED = 4  # Bytes that a shift of a vector can take in.


class Step(LaneSums, lstm.Step):
    def table(self) -> np.ndarray:
        entries = super().table()
        return np.stack([entries[:-1], np.diff(entries)], axis=1)

    def variant(self) -> dict[str, Any]:
        return {
            "has_rises": True,
            "units": self.units,
            "shifts": [[Gain.of(real).shift for real in pair] for pair in self.multipliers],
            "hidden_shift": Gain.of(self.hidden_scaling).shift,
            "clip": (self.node.options.low, self.node.options.high),
        }


class Int8Svdf(LaneSums, svdf.Int8Svdf):
    """Ageing a filter's memory is a shift of its vectors, which takes the new feature in."""

    def compute_scratch_size(self) -> int:
        return self.SUMS_OFFSET + 4 * align_up(self.sum_count, GROUP)

    def output_slack(self) -> int:
        return -self.units % GROUP

    def kernel_calls(self) -> list[KernelCall]:
        if self.node.options.shares_memory:
            return super().kernel_calls()
        source, output, memory = self.node.input(), self.node.output, self.memory
        weights, rank, sums = self.node.input(2).values, self.node.options.rank, self.sums_place()
        (filters, length), memory_bytes = weights.shape, weights[0].nbytes
        into_memory, into_output = map(Gain.of, self.multipliers)
        shares_vector = rank == 1 and self.units % 2 == 0 and 2 * memory_bytes <= VECTOR_BYTES
        side_by_side = 2 if shares_vector else math.gcd(rank, _CARRIED // memory.dtype.size)
        vectors = ceil_div(rank, side_by_side) * ceil_div(side_by_side * memory_bytes, VECTOR_BYTES)
        helper = SVDF_STEP.specialised(
            memory.dtype,
            size=memory.dtype.size,
            shift=into_memory.shift,
            units=self.units,
            rank=rank,
            length=length,
            unrolls=vectors <= _MOST_UNROLLED,
            side_by_side=side_by_side,
        )
        reach = -memory.dtype.limits[0] * np.abs(self.time_weights.astype(np.int64)).sum(axis=1)
        extremes = int((self.folded_bias - reach).min()), int((self.folded_bias + reach).max())
        scaling = one_scale(into_output, extremes, Ends.of([], output))
        features = Tensor("features", memory.dtype, (align_up(filters, GROUP),))
        fields = {
            "sums": sums,
            "features": self.named_tensors.setdefault("features", features),
            "weights": weights[:, ::-1].reshape(-1, side_by_side, length).swapaxes(1, 2).copy(),
            "biases": wrap32(self.folded_bias + scaling.bias).astype(np.int32),
            "multiplier": into_memory.multiplier,
            "zero_point": memory.zero_point,
        }
        calls = []
        for row in range(source.shape[0]):
            calls += self.sums_calls(source, row, self.node.input(1).values, 0, sums)
            calls.append(KernelCall(helper, fields | {"memory": row_of(memory, row)}))
            calls.append(requantize_call(scaling, sums, row_of(output, row), self.units))
        return calls
