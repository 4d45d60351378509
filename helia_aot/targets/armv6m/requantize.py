"""Turns an int32 sum into an int8 exactly, on a core whose products have only 32 bits.

With an offset, the sums that are not clamped run from 0 up to a `limit`. One multiply by a `slope`
then estimates the result, with 24 bits of fraction. The estimate is never low, and is high by at
most a `band`. So it is right unless its fraction lies within that band, as about 1 in 50 do. Those
go to a routine that takes TFLite-Micro's own steps.
"""

from collections.abc import Callable, Sequence

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.portable.scaling import Scaling, steps, table_of
from helia_aot.targets.thumb.code import Code, Register

_FRACTION = 24  # Bits.
_EVERYTHING = 2**32 - 1

# The stack holds the sum, a pointer to a channel's `exact` words, and the caller's lr. It replaces
# the sum by an estimate that is right, and keeps every register.
RESCALE_EXACTLY = KernelHelper("rescale_exactly", parameters="void")


def scaling(requantization: Requantization) -> Scaling:
    """Its form is the clamp. The `quick` table has each channel's limit, slope and band, and the
    `exact` one its offset, its multiplier and four bytes: shift, zero point, low and high."""
    multipliers, shifts = requantization.multipliers, requantization.shifts
    low, high = requantization.low, requantization.high
    slopes = np.clip(np.rint(np.ldexp(multipliers, shifts + _FRACTION - 31)), 1, 2**_FRACTION)
    slopes = slopes.astype(np.int64)[:, None]
    results, firsts = steps(requantization)
    heights = (results - low) << _FRACTION
    offsets = (ceil_div(heights, slopes) - firsts).max(axis=1, initial=-(2**31))
    below = np.clip(firsts - 1 + offsets[:, None], -(2**31), 2**31)
    bands = (below * slopes - heights).max(axis=1, initial=0)
    limits = below.max(axis=1, initial=0)
    fits = (requantization.reach + np.abs(offsets) < 2**31) & requantization.is_monotonic
    fits &= (bands < 2**_FRACTION) & (low < high)
    # Any other channel sends every sum the exact way.
    offsets = np.where(fits, offsets, 0)
    quick = np.where(fits, [limits, slopes[:, 0], bands << (32 - _FRACTION)], _EVERYTHING)
    small = np.broadcast_arrays(shifts, requantization.zero_point, low, high)
    packed = np.stack(small, axis=1).astype(np.int8).view("<i4")[:, 0]
    return Scaling((low, high), offsets, (table_of(*quick), table_of(offsets, multipliers, packed)))


def requantize(
    code: Code,
    clamp: tuple[int, int],
    value: Register,
    quick: Sequence[Register],
    find_exact: Callable[[], Register],
    routine: str,
) -> Register:
    """The int8 for a sum, in a low byte. It overwrites the slope in `quick`.

    `find_exact` writes the code that points to the channel's `exact` words, and `routine` is the
    symbol of RESCALE_EXACTLY.
    """
    (low, high), (limit, estimate, band) = clamp, quick
    unclamped, done = code.label("unclamped"), code.label("estimated")
    code.jump_if(value, "ls", limit, unclamped)
    code.emit(f"asrs +{estimate}, {value}, #31; mvns +{estimate}, {estimate}")
    if high - low < 255:
        ones = f"lsrs +{estimate}, {estimate}, #31; lsls +{estimate}, {estimate}, #{_FRACTION}"
        code.emit(ones)
        code.emit(f"muls +{estimate}, {code.copy(high - low)}")
    code.jump(done)
    code.place(unclamped)
    code.emit(f"muls +{estimate}, {value}")
    code.jump_if(estimate << 32 - _FRACTION, "hi", band, done)
    code.emit(
        f"push {{{find_exact()}, lr}}; push {{{value}}}; bl {routine}; "
        f"pop {{+{estimate}}}; add sp, #8"
    )
    code.place(done)
    result = estimate.unsigned_shift(_FRACTION)
    result += low & 255
    return result
