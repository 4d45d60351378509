"""Exact ways to turn an int32 sum into an int8 with one 32 x 32 -> 64-bit multiply.

TFLite-Micro multiplies, rounds, shifts and rounds again. For constants that are known, the result
is a staircase with at most 255 steps, and any formula with the same steps is as exact.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.arithmetic import ceil_div

MOST_GAIN = 8  # Bits. A kernel's sums may arrive multiplied by up to 2 to this power.
_MOST_SHIFT = 22  # Above it, a zero point that is shifted left no longer fits beside the product.
_MOST_OFFSET = 1 << 17
_OFFSETS_AT_ONCE = 1024
_UNBOUNDED = 1 << 62


class Method(StrEnum):
    """Ways to scale a sum before its clamp, fastest first. `high` is a product's upper word."""

    LINE = "line"  # (high(sum, slope) + addend) >> shift, with one shift for the layer.
    ROUNDED = "rounded"  # (rounded high(2 sum, multiplier) + addend - (sum < 0)) >> shift.
    GENERAL = "general"  # TFLite-Micro's own steps, from the multiplier and the shift.


@dataclass(frozen=True)
class Form:
    """What the code depends on."""

    method: Method
    low: int
    high: int
    shift: int = 0  # Of LINE, before the gain is added to it.
    fixes_ties: bool = False  # ROUNDED has no need to if the clamp hides every negative value.
    zero_point: int = 0  # Of GENERAL. The others have it in their addends.

    @property
    def words(self) -> int:
        """The number of constants for each channel."""
        return 3 if self.method is Method.ROUNDED else 2

    def in_c(self, prefix: str, value: str, constants: str) -> str:
        """The result for a sum with no gain. It needs the headers fixed_point and sum_scaling."""
        last = {Method.LINE: self.shift, Method.ROUNDED: int(self.fixes_ties)}
        arguments = f"{value}, {constants}, {last.get(self.method, self.zero_point)}"
        scaled = f"{prefix}_scale_{self.method}({arguments})"
        return f"(int8_t){prefix}_clamp({scaled}, {self.low}, {self.high})"


class Scaling(NamedTuple):
    """How a kernel requantises."""

    form: Any  # What its code depends on, or None if the results are the sums.
    offsets: np.ndarray | int = 0  # To add to each channel's bias.
    tables: tuple[np.ndarray, ...] = ()  # int32 [channel, word], in the order of their use.


def scaling(requantization: Requantization, gains: ArrayLike = 0) -> Scaling:
    """The fastest exact method for sums that arrive multiplied by 2^gain, and still fit."""
    gains = np.broadcast_to(gains, requantization.shifts.shape).astype(np.int64)
    return _line(requantization, gains) or _rounded(requantization) or _general(requantization)


def steps(requantization: Requantization) -> tuple[np.ndarray, np.ndarray]:
    """The results above the lowest, and [channel, result]: the least sum that reaches each.

    The layer must be monotonic. A step that no int32 reaches lies outside int32's range.
    """
    results = np.arange(requantization.low + 1, requantization.high + 1)
    centred, shifts = results - requantization.zero_point, requantization.shifts[:, None]
    left, right = np.maximum(shifts, 0), np.maximum(-shifts, 0)
    ties = (centred <= 0) & (right > 0)
    unshifted = np.clip((centred << right) - ((1 << right) >> 1) + ties, -(2**31), 2**31)
    divisors = np.maximum(requantization.multipliers[:, None], 1) << left
    return results, ceil_div((unshifted << 31) - 2**30, divisors)


def _line(requantization: Requantization, gains: np.ndarray) -> Scaling | None:
    """Looks for a straight line that passes through every step of each channel."""
    shifts, multipliers = -requantization.shifts, requantization.multipliers
    shift = int(shifts[multipliers > 0].min(initial=_MOST_SHIFT)) - 1
    shift = min(shift, _MOST_SHIFT - MOST_GAIN)
    if shift < 1 or ((requantization.reach + _MOST_OFFSET) << gains >= 2**31).any():
        return None
    slopes = np.rint(np.ldexp(multipliers, shift + 1 - shifts)).astype(np.int64)
    results, firsts = steps(requantization)
    least, most = requantization.least_sums[:, None], requantization.most_sums[:, None]
    heights = results << (32 + shift)
    # sum * slope + intercept must reach each height at its step, and not at the sum before.
    at_step = heights - np.clip(firsts, least, most) * slopes[:, None]
    before_step = heights - np.clip(firsts - 1, least, most) * slopes[:, None] - 1
    highest = before_step.min(axis=1, where=firsts > least, initial=_UNBOUNDED)
    lowest = at_step.max(axis=1, where=firsts <= most, initial=-_UNBOUNDED)
    lowest = np.where(lowest == -_UNBOUNDED, np.minimum(highest, 0) - 2**32, lowest)
    offsets = _offsets(slopes, lowest, highest)
    if offsets is None:
        return None
    addends = -((offsets * slopes - lowest) >> 32) << gains
    if (np.abs(addends) > 2**30).any():
        return None
    form = Form(Method.LINE, requantization.low, requantization.high, shift)
    return Scaling(form, offsets, (table_of(slopes, addends),))


def _offsets(slopes: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray | None:
    """An addend sets only the intercept's upper word. An offset to the sum moves the lower one."""
    if (highest < lowest).any():
        return None
    offsets = np.full(len(slopes), -1)
    for first in range(0, _MOST_OFFSET, _OFFSETS_AT_ONCE):
        left = np.flatnonzero(offsets < 0)
        moved = slopes[left, None] * np.arange(first, first + _OFFSETS_AT_ONCE)
        fits = (moved - lowest[left, None]) & 0xFFFFFFFF <= (highest - lowest)[left, None]
        offsets[left] = np.where(fits.any(axis=1), first + fits.argmax(axis=1), -1)
        if (offsets >= 0).all():
            return offsets
    return None


def _rounded(requantization: Requantization) -> Scaling | None:
    if (requantization.reach >= 2**30).any() or not requantization.is_monotonic:
        return None
    bottom, top = map(requantization.apply, (requantization.least_sums, requantization.most_sums))
    varies = bottom != top  # A constant channel may have any scale, so it gets a multiplier of 0.
    shifts = np.where(varies, -requantization.shifts, 1)
    if shifts.min() < 1 or shifts.max() > _MOST_SHIFT:
        return None
    centres = np.where(varies, requantization.zero_point, bottom)
    addends = (2 * centres + 1) << (shifts - 1)
    low, high = requantization.low, requantization.high
    form = Form(Method.ROUNDED, low, high, fixes_ties=low < requantization.zero_point)
    constants = table_of(requantization.multipliers * varies, addends, shifts)
    return Scaling(form, 0, (constants,))


def _general(requantization: Requantization) -> Scaling:
    low, high, shifts = requantization.low, requantization.high, requantization.shifts
    form = Form(Method.GENERAL, low, high, zero_point=requantization.zero_point)
    return Scaling(form, 0, (table_of(requantization.multipliers, shifts),))


def table_of(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack(columns).astype(np.int32)
