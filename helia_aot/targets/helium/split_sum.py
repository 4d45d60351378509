"""Searches for a way to work out an int8 ADD's 32-bit sum in 16-bit lanes.

A *coarse* sum has the top halves of the weights, and is exact. A *fine* sum makes up the rest, as
small multiples of the coarse sum and of the second input. Its products are rounded, so it could
carry a few pairs of inputs across a step. Among nearby constants, some usually carry none.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from helia_aot.aot.operators.elementwise.affine_fit import AffineSum

_HALF = 2**16
_ONE = 2**15  # As a factor of a multiply that keeps the doubled high half.
_RAISED_BITS = 8  # The second input is shifted left by so many. The fine sum has no more.
_MARGIN = 2**12  # Of the 32-bit sum. Rounding and the search seldom move it further.
_MOST_NEAR = 512  # Pairs near a step, on which all candidates are tried at once.
_MOST_CHECKS = 4  # Of those that pass, so many are tried on every pair.
# How far the search strays from the nearest constants.
_BIAS_CHANGES, _FACTOR_CHANGES, _FINE_CHANGES = range(-8, 9), range(-4, 5), range(-1, 2)


class SplitSum(NamedTuple):
    """The fields of the routine's descriptor."""

    first_weight: int
    second_weight: int
    bias: int
    fine_unit: int
    fine_by_coarse: int
    fine_by_second: int
    fine_bias: int


@cache
def split_sum(whole: AffineSum, low: int, high: int) -> SplitSum | None:
    """One that gives the same clamped result as `whole` for every pair of bytes."""

    def results(top_halves: np.ndarray) -> np.ndarray:
        return np.clip(top_halves >> (8 - whole.headroom), low, high)

    pairs = np.mgrid[-128:128, -128:128].reshape(2, -1)
    sums = whole.weights @ pairs + whole.bias
    below, wanted, above = (results((sums + move) // _HALF) for move in (-_MARGIN, 0, _MARGIN))
    near = np.flatnonzero(below != above)[:_MOST_NEAR]
    candidates = np.array([*_candidates(whole)], np.int64).reshape(-1, len(SplitSum._fields))
    candidates = candidates[(np.abs(candidates) < _ONE).all(axis=1)]
    passes = results(_top_halves(pairs[:, near], candidates.T[..., None])) == wanted[near]
    for fields in candidates[passes.all(axis=1)][:_MOST_CHECKS]:
        if (results(_top_halves(pairs, fields)) == wanted).all():
            return SplitSum(*fields.tolist())
    return None


def _top_halves(pairs: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """The routine's arithmetic."""

    def multiply_add(total: np.ndarray, product: np.ndarray, rounds: bool = True) -> np.ndarray:
        return np.clip(total + (product + rounds * _ONE // 2) // _ONE, -_ONE, _ONE - 1)

    first_weight, second_weight, bias, fine_unit, by_coarse, by_second, fine_bias = fields
    first, raised = pairs[0], pairs[1] << _RAISED_BITS
    coarse = multiply_add((first * first_weight + bias).astype(np.int16), raised * second_weight)
    fine = multiply_add(multiply_add(fine_bias, raised * by_second), coarse * by_coarse)
    return multiply_add(coarse, fine * fine_unit, rounds=False)


def _candidates(whole: AffineSum) -> Iterator[SplitSum]:
    first, second, bias = (value / _HALF for value in (*whole.weights, whole.bias))
    if not round(first):
        return
    gain = first / round(first)  # From the coarse sum to the true one.
    fine = next(2**n for n in range(_RAISED_BITS, -1, -1) if abs(gain - 1) * 2**n < 1)
    coarse_second, raised_one = round(second / gain), _ONE >> _RAISED_BITS
    by_coarse = round((gain - 1) * fine * _ONE)
    by_second = round((second - coarse_second * gain) * fine * raised_one)
    for changes in product(_BIAS_CHANGES, _FACTOR_CHANGES, _FINE_CHANGES, _FINE_CHANGES):
        coarse_bias = round(bias / gain) + changes[0]
        yield SplitSum(
            first_weight=round(first),
            second_weight=coarse_second * raised_one,
            bias=coarse_bias,
            fine_unit=_ONE // fine,
            fine_by_coarse=by_coarse + changes[1],
            fine_by_second=by_second + changes[2],
            fine_bias=math.floor((bias - coarse_bias * gain) * fine) + changes[3],
        )
