"""One step of an int8 LSTM."""

import math
from typing import Any

import numpy as np

from helia_aot.aot.operators.curves.sigmoid_s16 import sigmoid_table
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.recurrent.base import row_of
from helia_aot.aot.operators.recurrent.lstm_int8 import (
    BIAS,
    FROM_HIDDEN,
    FROM_INPUT,
    GATE_SCALE,
    UNIT_SCALE,
    LstmStep,
)
from helia_aot.arithmetic import align_up
from helia_aot.fixed_point import Gain
from helia_aot.targets.portable.recurrent.sums import SCALING, UsesSums, scales_down, scaling_words

STEP = KernelHelper("lstm_step", headers=("fixed_point", SCALING, "scaling", "lstm_step")).taking(
    sums="int32_t *: Of the candidate and the input, forget and output gates, in whole vectors.",
    recurrent_sums="const int32_t *",
    units="int32_t",
    gate_scalings=SCALING.field(shape=(4, 2)),
    table="const uint16_t *: Of the logistic function less 1/2, in a form that lstm_squash takes.",
    cell="int16_t *",
    hidden="int8_t *",
    low="int32_t: The cell's clip.",
    high="int32_t",
    zero_point="int32_t",
    hidden_scaling=SCALING,
)


class Step(UsesSums, LstmStep):
    def _stacked(self, part: int) -> np.ndarray:
        """Each gate's sums start on a whole vector."""
        values = np.stack([t.values.reshape(self.units, -1) for t in self.of_gates(part)])
        spare = -self.units % self.target.lanes
        return np.concatenate(np.pad(values, ((0, 0), (0, spare), (0, 0))))

    @property
    def sum_count(self) -> int:
        return 4 * align_up(self.units, self.target.lanes)

    @property
    def hidden_scaling(self) -> float:
        return UNIT_SCALE**2 / self.node.output.scale

    def table(self) -> np.ndarray:
        return np.pad(sigmoid_table() - 2**15, (0, 1), mode="edge")

    def variant(self) -> dict[str, Any]:
        """What is built into the routine, besides the cell's scale."""
        weights, recurrent, bias = map(self._stacked, (FROM_INPUT, FROM_HIDDEN, BIAS))
        sides = *self.multipliers.T, [self.hidden_scaling]
        return {
            "has_rises": False,
            "down": [all(map(scales_down, side)) for side in sides],
            "sum_bits": [_sum_bits(weights, bias), _sum_bits(recurrent, np.zeros(1))],
        }

    def kernel_calls(self) -> list[KernelCall]:
        source, (hidden, cell) = self.node.input(), self.node.outputs
        sums, recurrent_sums = self.sums_place(), self.sums_place("recurrent")
        weights, recurrent, bias = map(self._stacked, (FROM_INPUT, FROM_HIDDEN, BIAS))
        kernel = STEP.specialised(
            f"q{-int(math.log2(cell.scale))}",
            # Both gains are powers of 2. The first takes a product of two gates to the cell's
            # scale, as a halving and this shift right. The second takes the cell to a gate's.
            admit_shift=-Gain.of(UNIT_SCALE**2 / cell.scale).shift,
            cell_shift=int(math.log2(cell.scale / GATE_SCALE)),
            **self.variant(),
        )
        calls = []
        for row in range(hidden.shape[0]):
            fields = {
                "sums": sums,
                "recurrent_sums": recurrent_sums,
                "units": self.units,
                "gate_scalings": [[*map(scaling_words, pair)] for pair in self.multipliers],
                "table": self.table(),
                "cell": row_of(cell, row),
                "hidden": row_of(hidden, row),
                "low": self.node.options.low,
                "high": self.node.options.high,
                "zero_point": hidden.zero_point,
                "hidden_scaling": scaling_words(self.hidden_scaling),
            }
            calls += self.sums_calls(source, row, weights, bias.ravel(), sums)
            calls += self.sums_calls(hidden, row, recurrent, 0, recurrent_sums)
            calls.append(KernelCall(kernel, fields))
        return calls


def _sum_bits(weights: np.ndarray, bias: np.ndarray) -> int:
    """Of the largest magnitude of a sum. An input is at most 255 from its zero point."""
    weights, bias = (np.abs(values.astype(np.int64)) for values in (weights, bias))
    reach = 255 * weights.sum(axis=1) + bias.ravel()
    return max(int(reach.max()).bit_length(), 1)
