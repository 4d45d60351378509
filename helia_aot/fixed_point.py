"""TFLite-Micro's integer arithmetic, on NumPy int64 arrays that hold int32 values."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from helia_aot.air.enums import Activation
from helia_aot.air.graph import Tensor
from helia_aot.limits import MAX_NODES

INT32_MAX = 2**31 - 1
LARGEST_GAIN = 2.0**29  # Any more would shift every bit out.
ACTIVATION_BOUNDS = {
    Activation.NONE: (-math.inf, math.inf),
    Activation.RELU: (0.0, math.inf),
    Activation.RELU_N1_TO_1: (-1.0, 1.0),
    Activation.RELU6: (0.0, 6.0),
}


def round_half_away(values: ArrayLike) -> np.ndarray:
    """C's round()."""
    wide = np.asarray(values, np.float64)
    whole = np.trunc(wide)
    return whole + np.where(np.abs(wide - whole) >= 0.5, np.sign(wide), 0)


def quantize_multiplier(real: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """(multiplier, shift) with real = multiplier * 2**(shift - 31)."""
    fraction, shift = np.frexp(np.asarray(real, np.float64))
    multiplier = round_half_away(fraction * 2**31).astype(np.int64)
    carried = multiplier == 2**31
    multiplier, shift = multiplier >> carried, shift.astype(np.int64) + carried
    return multiplier * (shift >= -31), shift * (shift >= -31)


def wrap32(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, np.int64).astype(np.int32).astype(np.int64)


def doubling_high_multiply(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """The high word of twice the product, rounded."""
    return np.minimum((np.asarray(a, np.int64) * np.asarray(b, np.int64) + 2**30) >> 31, INT32_MAX)


def rounding_shift_right(values: ArrayLike, shift: ArrayLike) -> np.ndarray:
    """Ties go away from zero."""
    wide, bits = np.asarray(values, np.int64), np.asarray(shift, np.int64)
    return (wide + ((1 << bits) >> 1) - ((wide < 0) & (bits > 0))) >> bits


def rescale(values: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> np.ndarray:
    """MultiplyByQuantizedMultiplier, which rounds twice."""
    shifted = wrap32(np.asarray(values, np.int64) << np.maximum(shift, 0))
    product = doubling_high_multiply(shifted, multiplier)
    return rounding_shift_right(product, np.maximum(np.negative(shift), 0))


class Gain(NamedTuple):
    """multiplier * 2**(shift - 31)"""

    multiplier: int
    shift: int

    @staticmethod
    @lru_cache(maxsize=MAX_NODES)
    def of(real: float, most: float = LARGEST_GAIN) -> "Gain":
        return Gain(*map(int, quantize_multiplier(min(real, most))))

    @property
    def real(self) -> float:
        return self.multiplier * 2.0 ** (self.shift - 31)

    def __call__(self, values: ArrayLike) -> np.ndarray:
        return rescale(values, self.multiplier, self.shift)


def activation_range(activation: Activation, output: Tensor) -> tuple[int, int]:
    """The stored values that a fused activation lets through."""
    lowest, highest = output.dtype.limits
    if activation is Activation.NONE and output.dtype.size < 4:
        return lowest, highest
    with np.errstate(over="ignore"):
        steps = np.array(ACTIVATION_BOUNDS[activation], np.float32) / np.float32(output.scale)
    low, high = round_half_away(np.clip(steps, -(2**31), 2**31)) + output.zero_point
    return max(lowest, int(low)), min(highest, int(high))


def quantize(real: ArrayLike, tensor: Tensor) -> np.ndarray:
    """Real values as `tensor` stores them."""
    values = np.asarray(real, np.float32)
    if not tensor.quant:
        return values.astype(tensor.dtype.numpy)
    with np.errstate(over="ignore"):
        steps = np.clip(np.nan_to_num(values / np.float32(tensor.scale)), -(2**31), 2**31)
    stored = np.clip(round_half_away(steps) + tensor.zero_point, *tensor.dtype.limits)
    return stored.astype(tensor.dtype.numpy)


def dequantize(stored: np.ndarray, tensor: Tensor) -> np.ndarray:
    """The real values of `stored`, which has `tensor`'s shape if that is quantised by channel."""
    if not tensor.quant:
        return stored.astype(np.float32)
    along = [-1 if axis == tensor.quant.axis else 1 for axis in range(stored.ndim)]
    scales, zero_points = (
        np.reshape(values, along) if len(values) > 1 else np.array(values[0])
        for values in (tensor.quant.scales, tensor.quant.zero_points)
    )
    return (scales * (stored.astype(np.int64) - zero_points)).astype(np.float32)
