"""TFLite-Micro's fixed-point reciprocal square root."""

import math

import numpy as np

from helia_aot.aot.operators.curves.fixed_point_functions import leading_zeros, multiply, q31
from helia_aot.fixed_point import INT32_MAX


def _saturating_shift(values: np.ndarray, bits: int) -> np.ndarray:
    return np.clip(values << bits, -INT32_MAX - 1, INT32_MAX)


def inverse_sqrt(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(multiplier, shift) for `rescale`, of 1 / sqrt(value). Values below 1 count as 1."""
    wide = np.maximum(values.astype(np.int64), 2)
    pairs = (leading_zeros(wide) - 1) // 2 - 1
    normal = np.where(pairs < 0, wide >> 2, wide << 2 * np.maximum(pairs, 0))  # 2^27 to 2^29
    half = ((normal >> 1) + 1) >> 1
    x = np.full_like(wide, 1 << 28)  # Newton's method, in Q3.28.
    for _ in range(5):
        cube = _saturating_shift(multiply(multiply(x, x), x), 6)
        x = _saturating_shift(multiply(3 << 27, x) - multiply(half, cube), 3)
    shift = pairs - 11
    multiplier = multiply(x, q31(math.sqrt(0.5))) << np.maximum(shift, 0)
    return np.where(values > 1, multiplier, INT32_MAX), np.where(values > 1, shift.clip(max=0), 0)
