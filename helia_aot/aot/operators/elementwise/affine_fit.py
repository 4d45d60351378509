"""Searches for one multiply-add that gives an int8 sum's exact result on every pair of inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from helia_aot.aot.operators.elementwise.scaled import Sum
from helia_aot.fixed_point import INT32_MAX

_RADIUS = 4  # How far each weight may be from the nearest to its true value.
_MOST_BITS = 24
_FEWEST_BITS = 8
_NO_BOUND = -(2**62)
Values = Sequence[int]


@dataclass(frozen=True)
class AffineSum:
    """(a * weights[0] + b * weights[1] + bias) >> (24 - headroom)"""

    weights: tuple[int, int]
    bias: int
    headroom: int


@cache
def fit_affine(form: Sum, firsts: Values, seconds: Values) -> AffineSum | None:
    """It need hold only for the values that each input can take."""
    ends, gain = form.ends, form.gain.real * 2**form.bits
    slopes = np.array([0.5, form.inner.real]) * form.signs * gain
    reach = 128 * np.abs(slopes).sum() + abs(slopes @ ends.offsets + ends.zero_point) + 2
    bits = min(_MOST_BITS, int(np.log2(INT32_MAX / reach)))
    if bits < _FEWEST_BITS or ends.low >= ends.high:
        return None
    nominal = np.rint(slopes * 2**bits).astype(np.int64)
    a, b = np.array(firsts)[:, None], np.array(seconds)[None, :]
    results = form(a, b)
    least = (results << bits) - (a * nominal[0] + b * nominal[1])
    # Each pair bounds the bias, from below and from above, unless it is clamped on that side.
    floors = _tightest(least, results > ends.low, a, b)
    ceilings = _tightest(1 - (1 << bits) - least, results < ends.high, a, b)
    if not (floors.size and ceilings.size):
        return None
    for step in _steps():
        bias = int((floors[0] - step @ floors[1:]).max())
        if bias <= -(ceilings[0] + step @ ceilings[1:]).max():
            first, second = map(int, nominal + step)
            fits = 128 * (abs(first) + abs(second)) + abs(bias) <= INT32_MAX
            return AffineSum((first, second), bias, _MOST_BITS - bits) if fits else None
    return None


def _tightest(bounds: np.ndarray, applies: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The rows (bound, a, b) of those bounds that a change of weights could make the highest."""
    bounds = np.where(applies, bounds, _NO_BOUND)
    near = max(bounds.max() - 2 * 255 * _RADIUS, _NO_BOUND + 1)
    rows, columns = np.divmod(np.flatnonzero(bounds >= near), bounds.shape[1])
    return np.stack([bounds[rows, columns], a[rows, 0], b[0, columns]])


@cache
def _steps() -> list[np.ndarray]:
    span = range(-_RADIUS, _RADIUS + 1)
    return sorted((np.array([a, b]) for a in span for b in span), key=lambda s: int(s @ s))
