"""TFLite-Micro's int16 logistic and tanh, which interpolate in one table."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from helia_aot.air.enums import OpType


@dataclass(frozen=True)
class Curve:
    step_bits: int  # Of the scaled input, between two entries of the table.
    result_shift: int
    half: int  # What the table's first entry becomes.
    centre: int  # The output at 0.

    @property
    def step_mask(self) -> int:
        return (1 << self.step_bits) - 1

    @property
    def limit(self) -> int:
        """The last input inside the table. It already gives the saturated result."""
        return (255 << self.step_bits) - 1


CURVES: dict[str, Curve] = {
    OpType.LOGISTIC: Curve(step_bits=9, result_shift=10, half=1 << 14, centre=1 << 14),
    OpType.TANH: Curve(step_bits=8, result_shift=8, half=1 << 15, centre=0),
}


@cache
def sigmoid_table() -> np.ndarray:
    """Each sample is raised by half the gap between the curve and the chord that follows it."""
    here, middle, following = (
        65536 / (1 + np.exp(-(np.arange(256) + offset) / 24)) for offset in (0, 0.5, 1)
    )
    table = np.round(here + (middle - (here + following) / 2) / 2)
    table[-1] = 65535
    return table.astype(np.uint16)


def input_scaling(scale: float) -> tuple[int, int]:
    """(multiplier, right shift) that take an input of this scale to 12,288 steps a unit."""
    multiplier, shift = scale * 4096 * 3, 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return min(int(multiplier), 65535), shift


def sigmoid_s16(op_type: str, values: np.ndarray, multiplier: int, shift: int) -> np.ndarray:
    curve, table = CURVES[op_type], sigmoid_table().astype(np.int64)
    scaled = (values.astype(np.int64) * multiplier + (1 << shift >> 1)) >> shift
    index, fraction = np.divmod(np.minimum(np.abs(scaled), curve.limit), 1 << curve.step_bits)
    height = (table[index] << curve.step_bits) + fraction * (table[index + 1] - table[index])
    rise = ((height + (1 << curve.result_shift >> 1)) >> curve.result_shift) - curve.half
    return curve.centre + np.where(scaled < 0, -rise, rise)
