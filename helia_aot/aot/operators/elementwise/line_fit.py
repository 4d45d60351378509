"""Finds a rounded straight line, in 16-bit arithmetic, that passes exactly through a table.

A rescaled byte takes so few values that 16 bits nearly always reproduce what TFLite-Micro computes
in 64. The line is y = round((x * stretch + before) * slope / 2^15) + after. Adding `before` moves
it by a fraction of a step, and `after` takes the whole steps back.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from helia_aot.arithmetic import ceil_div

FRACTION_BITS = 15
ONE = 1 << FRACTION_BITS
_REACH = ONE // 2 - 1  # Of x * stretch and of `before`, so that their sum fits 16 bits.
_STEEPEST = 64 * ONE
_TRIED_STRETCHES, _TRIED_SLOPES = 6, (0, 1, -1, 2, -2)
_BEFORES = np.arange(1, 2 * _REACH) // 2 * (-1) ** np.arange(1, 2 * _REACH)  # 0, 1, -1, 2, ...
_Fields = tuple[int, int, int, int]  # Of a Line, for one channel.


@dataclass(frozen=True)
class Line:
    """Each field has a value for each channel."""

    stretch: np.ndarray
    before: np.ndarray
    slope: np.ndarray
    after: np.ndarray

    @property
    def gain(self) -> np.ndarray:
        return self.stretch * self.slope

    @property
    def bias(self) -> np.ndarray:
        return self.before * self.slope + ONE // 2 + self.after * ONE

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x * self.gain + self.bias) >> FRACTION_BITS


@dataclass(frozen=True)
class Points:
    """One channel's table. The line may run on beyond `low` and `high`, where a clamp follows."""

    x: tuple[int, ...]
    y: tuple[int, ...]
    low: int
    high: int


def fit_parallel_lines(channels: list[list[Points]]) -> list[Line] | None:
    """A line for each part of the channels' tables. They differ only in `before` and `after`.

    All channels get one slope if that is possible, since a kernel can keep it as a scalar.
    """
    ranges = [_common([*map(_gains, parts)]) for parts in channels]
    for factors in _factors(*_common(ranges)):
        if lines := _joined([_all_placed(parts, *factors) for parts in channels]):
            return lines
    placed = (
        next(filter(None, (_all_placed(parts, *factors) for factors in _factors(*gains))), None)
        for parts, gains in zip(channels, ranges, strict=True)
    )
    return _joined([*placed])


def _common(ranges: list[tuple[int, int]]) -> tuple[int, int]:
    return max(least for least, _ in ranges), min(most for _, most in ranges)


def _all_placed(parts: list[Points], stretch: int, slope: int) -> list[_Fields] | None:
    placed = [fields for points in parts if (fields := _placed(points, stretch, slope))]
    return placed if len(placed) == len(parts) else None


def _joined(channels: list[list[_Fields] | None]) -> list[Line] | None:
    if None in channels:
        return None
    return [Line(*fields) for fields in np.moveaxis(np.array(channels), 0, -1)]


def _bounds(points: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Where x * gain + bias has a floor, and that floor; and the same for its ceiling."""
    x, y = np.array(points.x), np.array(points.y)
    floored, ceiled = y > points.low, y < points.high
    return x[floored], y[floored] * ONE, x[ceiled], (y[ceiled] + 1) * ONE - 1


@cache
def _gains(points: Points) -> tuple[int, int]:
    """The least and the greatest gain that passes above every floor and below every ceiling."""
    floor_x, floors, ceiling_x, ceilings = _bounds(points)
    run, rise = ceiling_x - floor_x[:, None], ceilings - floors[:, None]
    if (rise[run == 0] < 0).any():
        return 1, 0
    least = np.ceil((rise[run < 0] / run[run < 0]).max(initial=-_STEEPEST))
    return int(least), int(np.floor((rise[run > 0] / run[run > 0]).min(initial=_STEEPEST)))


def _factors(least: int, most: int) -> Iterator[tuple[int, int]]:
    """(stretch, slope) whose product is in this range, starting from its gentler half."""
    gentlest = min(max(least, 0), most)
    middle = (max(least, gentlest - ONE // 8) + min(most, gentlest + ONE // 8)) // 2
    first = max(1, ceil_div(abs(middle), ONE - 1))
    for stretch in range(first, first + _TRIED_STRETCHES):
        for slope in (round(middle / stretch) + step for step in _TRIED_SLOPES):
            if least <= stretch * slope <= most and abs(slope) < ONE:
                yield stretch, slope


@cache
def _placed(points: Points, stretch: int, slope: int) -> _Fields | None:
    floor_x, floors, ceiling_x, ceilings = _bounds(points)
    floors, ceilings = floors - floor_x * stretch * slope, ceilings - ceiling_x * stretch * slope
    most = int(ceilings.min() if ceilings.size else floors.max(initial=0) + ONE)
    least = int(floors.max(initial=most - ONE))
    if least > most or stretch * max(map(abs, points.x)) > _REACH:
        return None
    for befores in _BEFORES[:1024], _BEFORES:  # A small one usually does.
        afters, excess = np.divmod(least - ONE // 2 - befores * slope + ONE - 1, ONE)
        if (found := np.flatnonzero(ONE - 1 - excess <= most - least)).size:
            return stretch, int(befores[found[0]]), slope, int(afters[found[0]])
    return None
