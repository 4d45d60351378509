"""Turning int32 sums into int8, in the cheapest form that is exact for a layer's constants.

TFLite-Micro takes t = doubling_high_multiply(sum, M), and then rounds t / 2^s away from zero. The
narrow form shifts t down by one `p` for the whole layer, so that it fits a 16-bit lane, and does
the other s - p bits and the zero point with one multiply-add. The wide form takes any shifts.

Where neighbouring channels have the same s, one register holds a factor just above 2^-s for both.
A rounding multiply-add by it then breaks ties away from zero and adds the zero point as well.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.fixed_point import doubling_high_multiply

GROUP = 8  # Channels that are requantised together.
LOOK_UP = "const int8_t *: A table that follows the requantising, if there is one."
_NARROW_SHIFTS = (4, 3, 5, 2, 6, 1, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 0)  # Commonest first.
_WORD_REACH = 508
_MOST_LANE_SHIFT = 7  # With more, a saturated 16-bit lane no longer saturates the int8.
_MOST_FACTOR_SHIFT = 11  # With more, the factor's excess moves results that are not ties.


@dataclass(frozen=True)
class RequantizeForm:
    """What the code depends on."""

    narrow_shift: int | None  # None for the wide form.
    fixes_ties: bool  # Needed unless the clamp hides every negative value.
    is_general: bool  # A wide form that also takes left shifts, and ties with no shift.
    by_factor: bool  # A narrow form that shifts and fixes ties by multiplying.
    low: int | None  # Clamps inside int8's range.
    high: int | None
    adds_bias: bool
    looks_up: bool  # The table then does the clamping.

    @property
    def is_wide(self) -> bool:
        return self.narrow_shift is None

    @property
    def bias_offset(self) -> int:
        return 96 if self.is_wide else 48

    @property
    def group_bytes(self) -> int:
        return self.bias_offset + (4 * GROUP if self.adds_bias else 0)


@dataclass(frozen=True)
class RowWalk:
    """Where the sums of successive pixels lie."""

    sums_pitch: int  # A pixel's sums are its even channels and then its odd ones.
    partial_group: bool  # The last group has fewer than 8 channels.
    pool: tuple[int, int] = (1, 1)  # Each result comes from the largest of this many sums.
    in_order: bool = False  # The even sums are loaded first, as they are needed first.

    def loads(self, pointer: str) -> list[tuple[int, str]]:
        """The addresses of a group's even (0) and odd (1) sums, which move on to the next pixel."""
        half = self.sums_pitch // 2
        if self.sums_pitch > _WORD_REACH or self.in_order:
            return [(0, f"[{pointer}], #{half}"), (1, f"[{pointer}], #{half}")]
        return [(1, f"[{pointer}, #{half}]"), (0, f"[{pointer}], #{self.sums_pitch}")]

    @property
    def line_pointers(self) -> tuple[str, ...]:
        return ("r0", "r2", "r4", "r6")[: self.pool[0]]


def requantize_form(layer: Requantization, adds_bias: bool = False) -> RequantizeForm:
    fixes_ties, by_factor = layer.low < layer.zero_point, _shifts_by_factor(layer)
    return RequantizeForm(
        0 if by_factor else common_shift(layer),
        fixes_ties,
        is_general=bool(layer.shifts.max() >= (0 if fixes_ties else 1)),
        by_factor=by_factor,
        low=layer.low if layer.low > -128 and not layer.table else None,
        high=layer.high if layer.high < 127 and not layer.table else None,
        adds_bias=adds_bias,
        looks_up=layer.table is not None,
    )


def finishing_fields(layer: Requantization) -> dict[str, Any]:
    """A table is indexed by the result plus 128."""
    if not layer.table:
        return {"zero_point": layer.zero_point}
    results = np.arange(-128, 128).clip(layer.low, layer.high)
    table = np.frombuffer(layer.table, np.int8)[results + 128]
    return {"zero_point": layer.zero_point + 128, "look_up": table}


def common_shift(layer: Requantization) -> int | None:
    """The narrow form's `p`, if any is exact."""
    reach = np.minimum(np.maximum(-layer.least_sums, layer.most_sums), 2**31)
    reach = doubling_high_multiply(reach, layer.multipliers)
    for shift in _NARROW_SHIFTS:
        rest = -layer.shifts - shift
        never_saturates = (reach >> shift < 2**15 - 1) & (rest <= 15)
        if ((rest >= 1) & ((rest <= _MOST_LANE_SHIFT) | never_saturates)).all():
            return shift
    return None


def _shifts_by_factor(layer: Requantization) -> bool:
    shifts = _grouped(layer.shifts)
    shared = (shifts[:, ::2] == shifts[:, 1::2]).all() and shifts.min() >= -_MOST_FACTOR_SHIFT
    return bool(shared) and layer.low < layer.zero_point and common_shift(layer) is not None


def narrow_factors(layer: Requantization, narrow_shift: int) -> np.ndarray:
    """What is left of each channel's shift, as a factor in Q0.15."""
    return 1 << (15 + layer.shifts + narrow_shift)


def requantize_constants(layer: Requantization, bias: np.ndarray | None = None) -> np.ndarray:
    """int32 [group, word]. Narrowing interleaves lanes, so even channels come before odd.

    Narrow: multipliers, then 2^(15 - (s - p)) as int16 in the channels' own order.
    By factor: multipliers, then 2^(31 - s) + 1 for each two channels.
    Wide: multipliers, left shifts, negated right shifts. Then the biases, if there are any.
    """
    shift = common_shift(layer)
    parts = [_evens_then_odds(layer.multipliers)]
    if shift is None:
        parts += [_evens_then_odds(pick(layer.shifts, 0)) for pick in (np.maximum, np.minimum)]
    elif _shifts_by_factor(layer):
        parts += [(1 << (31 + _grouped(layer.shifts)[:, ::2])) + 1]
    else:
        parts += [_grouped(narrow_factors(layer, shift)).astype("<i2").view("<i4")]
    parts += [] if bias is None else [_evens_then_odds(bias)]
    return np.concatenate(parts, axis=1).astype(np.int32)


def _grouped(values: np.ndarray) -> np.ndarray:
    return np.pad(values, (0, -len(values) % GROUP), mode="edge").reshape(-1, GROUP)


def _evens_then_odds(values: np.ndarray) -> np.ndarray:
    return _grouped(values)[:, [0, 2, 4, 6, 1, 3, 5, 7]]
