"""Searches for one multiply that requantises a channel exactly, rounding and zero point included.

Above the zero point, requantising is a staircase with evenly spaced steps, so a line that is
rounded down can climb each step at the same sum. The line must then be placed far more finely than
a change of 1 in the bias can place it. But only the low 16 bits of the product are kept, so the
bias may grow by any amount that leaves those bits almost as they were. Among thousands of such
amounts, one nearly always puts the line where it must be.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from helia_aot.aot.operators.linear.int8_layer import Requantization

_USUAL_FRACTION = 3  # Bits. It is tried first, so that layers share their code.
_MOST_FRACTION = 8  # What a narrowing shift takes.
_MOST_SHIFT = 22  # With more, the steps' positions overflow 64 bits.
_SLOPES = sorted(range(-8, 9), key=abs)  # Tried around the nearest multiplier.
_WRAP = 1 << (31 + 16)  # A product that leaves the low 16 bits of its high half unchanged.
_WRAPS = _WRAP * np.reshape(sorted(range(-2048, 2048), key=abs), (-1, 256, 1))  # In batches.


@dataclass(frozen=True)
class FittedLines:
    """result = int16((sum + offset) * multiplier >> 31) >> fraction_bits, before the clamp."""

    fraction_bits: int
    multipliers: np.ndarray
    offsets: np.ndarray


def fitted_lines(layer: Requantization, raised_by: int) -> FittedLines | None:
    """Lines whose results are `raised_by` above the layer's own, if every channel has one."""
    shifts = -layer.shifts
    if not layer.zero_point <= layer.low < layer.high:
        return None
    if shifts.min() < 1 or shifts.max() > _MOST_SHIFT:
        return None
    channels = np.array([layer.multipliers, shifts, layer.least_sums, layer.most_sums], np.int64)
    levels = (level + raised_by for level in (layer.zero_point, layer.low, layer.high))
    return _fit_layer(channels.tobytes(), *levels) if layer.is_monotonic else None


@lru_cache(maxsize=256)
def _fit_layer(table: bytes, zero_point: int, low: int, high: int) -> FittedLines | None:
    channels, kinds = np.unique(
        np.frombuffer(table, np.int64).reshape(4, -1), axis=1, return_inverse=True
    )
    multipliers, shifts, least, most = channels
    slopes = np.ldexp(multipliers, -31 - shifts)
    # A result that wrapped round 16 bits would clamp to the wrong end.
    reach = np.abs([least * slopes + zero_point, most * slopes + zero_point]).max() + 2
    room = min(int(np.floor(np.log2(2**15 / reach))), _MOST_FRACTION, int(shifts.min()))
    levels = np.arange(low + 1, high + 1)[:, None]
    halfway = (2 * (levels - zero_point) - 1) << (shifts + 30)
    steps = -((2**30 - halfway) // multipliers)  # The least sum that gives each level.
    for bits in dict.fromkeys([min(room, _USUAL_FRACTION), room]) if room >= 0 else ():
        nearest = np.rint(np.ldexp(slopes, 31 + bits)).astype(np.int64)
        if found := _fit_channels(nearest, levels << (31 + bits), steps, least, most):
            return FittedLines(bits, *(values[kinds.reshape(-1)] for values in found))
    return None


def _fit_channels(
    nearest: np.ndarray, heights: np.ndarray, steps: np.ndarray, least: np.ndarray, most: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The multipliers and offsets. `steps` is [level, channel]; a height is a level's product."""
    multipliers, offsets = np.zeros((2, len(nearest)), np.int64)
    reached, missed = np.maximum(steps, least), np.minimum(steps - 1, most)
    for change in _SLOPES:
        tried = np.clip(nearest + change, 1, 2**31 - 1)
        # What is added to the product must lie in [lowest, beyond). Only possible sums count.
        floor, ceiling = -_WRAP // 2 - least * tried, _WRAP // 2 - most * tried
        lowest = np.where(steps <= most, heights - reached * tried, floor).max(axis=0)
        beyond = np.where(steps > least, heights - missed * tried, ceiling).min(axis=0)
        lowest, beyond = np.maximum(lowest, floor), np.minimum(beyond, ceiling)
        for wraps in _WRAPS:
            (todo,) = np.nonzero((multipliers == 0) & (lowest < beyond))
            offset = -(-(lowest[todo] + wraps) // tried[todo])
            fits = offset * tried[todo] < beyond[todo] + wraps
            fits &= (offset + least[todo] > -(2**31)) & (offset + most[todo] < 2**31)
            offsets[todo] = offset[fits.argmax(axis=0), range(len(todo))]
            multipliers[todo] = tried[todo] * fits.any(axis=0)
            if multipliers.all():
                return multipliers, offsets
    return None
