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
# Rounding, in the form and of the weights, keeps the nearest line within about 256 units of the
# form's own sum. The bias may move by that, and by what a change of weights can undo.
_MOST_CHANGE = 2 * 128 * _RADIUS
_BIAS_RADIUS = _MOST_CHANGE + 300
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
    at_zero = slopes @ ends.offsets + ends.zero_point
    reach = 128 * np.abs(slopes).sum() + abs(at_zero) + 2
    bits = min(_MOST_BITS, int(np.log2(INT32_MAX / reach)))
    if bits < _FEWEST_BITS or ends.low >= ends.high:
        return None
    nominal, centre = np.rint(slopes * 2**bits).astype(np.int64), round((at_zero + 0.5) * 2**bits)
    pairs = _pairs_near_steps(firsts, seconds, nominal, centre, bits)
    results = form(*pairs)
    least = (results << bits) - nominal @ pairs
    # Each pair bounds the bias, from below and from above, unless it is clamped on that side.
    has_floor, has_ceiling = results > ends.low, results < ends.high
    for step in _steps():
        floors = least - step @ pairs
        bias = int(floors.max(where=has_floor, initial=centre - _BIAS_RADIUS))
        if bias <= (floors + (1 << bits) - 1).min(where=has_ceiling, initial=centre + _BIAS_RADIUS):
            first, second = map(int, nominal + step)
            fits = 128 * (abs(first) + abs(second)) + abs(bias) <= INT32_MAX
            return AffineSum((first, second), bias, _MOST_BITS - bits) if fits else None
    return None


def _pairs_near_steps(
    firsts: Values, seconds: Values, weights: np.ndarray, bias: int, bits: int
) -> np.ndarray:
    """The rows (a, b) of the pairs whose sums lie so near a step that the search may cross it.

    For all other pairs, the form and every line that the search tries give the same result.
    """
    a, b, margin = np.array(firsts), np.array(seconds), _BIAS_RADIUS + _MOST_CHANGE
    terms = a * weights[0] + bias + margin, b * weights[1]
    fractions = np.add.outer(*(term.astype(np.uint32) for term in terms))
    fractions &= (1 << bits) - 1
    rows, columns = np.divmod(np.flatnonzero(fractions <= 2 * margin), len(b))
    return np.stack([a[rows], b[columns]])


@cache
def _steps() -> list[np.ndarray]:
    span = range(-_RADIUS, _RADIUS + 1)
    return sorted((np.array([a, b]) for a in span for b in span), key=lambda s: int(s @ s))
