"""How a float from Python becomes a value of an integer input."""

import math
from dataclasses import dataclass

import numpy as np

from helia_aot.air.graph import Tensor

_FLOAT_BIAS = 127
_MANTISSA_BITS = 16  # Of each factor, so that their product fits a word.
_SCALES = (2.0**-60, 2.0**60)  # Beyond these, subnormals or infinity could pass for usual values.
_FEWEST_STEPS, _MOST_STEPS = 0.25, 512.0  # Fewer round to zero, and more are far out of range.


@dataclass(frozen=True)
class Shortcut:
    """The constants with which one multiply gives the steps of a byte, in fixed point."""

    scale: float

    FRACTION_BITS = 12

    @property
    def least_size(self) -> int:
        return self._size(_FEWEST_STEPS)

    @property
    def most_size(self) -> int:
        return self._size(_MOST_STEPS)

    @property
    def factor(self) -> float:
        return 2**self.FRACTION_BITS / self.scale

    @property
    def mantissa(self) -> int:
        """With no FPU: `(this * a float's top 16 bits) >> (shift - its exponent field)`."""
        return round(math.frexp(self.factor)[0] * 2**_MANTISSA_BITS)

    @property
    def shift(self) -> int:
        return _FLOAT_BIAS + 2 * _MANTISSA_BITS - 1 - math.frexp(self.factor)[1]

    def _size(self, steps: float) -> int:
        """The bits of that value as a float32, shifted up past the sign."""
        return int(np.float32(steps * self.scale).view(np.uint32)) << 1


@dataclass(frozen=True)
class Rounding:
    ctype: str  # Holds a count of steps from the zero point.
    low: float
    high: float
    shortcut: Shortcut | None


def rounding_of(tensor: Tensor) -> Rounding | None:
    """None for floats and flags."""
    if tensor.dtype.numpy.kind not in "iu":
        return None
    limits = np.iinfo(tensor.dtype.numpy)
    low, high = (_towards_zero(limit - tensor.zero_point) for limit in (limits.min, limits.max))
    ctype = "int64_t" if tensor.dtype.size > 2 else "int32_t"
    scale = float(np.float32(tensor.scale))
    has_shortcut = tensor.dtype.size == 1 and _SCALES[0] < scale < _SCALES[1]
    return Rounding(ctype, low, high, Shortcut(scale) if has_shortcut else None)


def _towards_zero(limit: int) -> float:
    """The nearest float32 may lie outside the integer's range."""
    nearest = np.float32(limit)
    return float(
        np.nextafter(nearest, np.float32(0)) if abs(int(nearest)) > abs(limit) else nearest
    )
