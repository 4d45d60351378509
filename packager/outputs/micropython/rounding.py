"""How a float from Python becomes a value of an integer input."""

import math
from dataclasses import dataclass

import numpy as np

from helia_aot.air.graph import Tensor

_FLOAT_BIAS = 127
_MANTISSA_BITS = 16  # Of each factor, so that their product fits a word.
_WIDEST_EXPONENT = 60  # Beyond it, subnormals or infinity could pass for ordinary values.


@dataclass(frozen=True)
class Reciprocal:
    """A float is `(its top 16 bits * mantissa) >> (shift - its exponent field)` steps."""

    mantissa: int
    shift: int


@dataclass(frozen=True)
class Rounding:
    ctype: str  # Holds a count of steps from the zero point.
    low: float
    high: float
    reciprocal: Reciprocal | None  # For a byte, whose steps are few enough for 16-bit factors.


def rounding_of(tensor: Tensor) -> Rounding | None:
    """None for floats and flags."""
    if tensor.dtype.numpy.kind not in "iu":
        return None
    limits = np.iinfo(tensor.dtype.numpy)
    low, high = (_towards_zero(limit - tensor.zero_point) for limit in (limits.min, limits.max))
    ctype = "int64_t" if tensor.dtype.size > 2 else "int32_t"
    return Rounding(ctype, low, high, _reciprocal(tensor.scale) if tensor.dtype.size == 1 else None)


def _towards_zero(limit: int) -> float:
    """The nearest float32 may lie outside the integer's range."""
    nearest = np.float32(limit)
    return float(
        np.nextafter(nearest, np.float32(0)) if abs(int(nearest)) > abs(limit) else nearest
    )


def _reciprocal(scale: float) -> Reciprocal | None:
    fraction, exponent = math.frexp(1 / float(np.float32(scale)))
    if fraction < 0 or abs(exponent) > _WIDEST_EXPONENT:
        return None
    value_shift = _FLOAT_BIAS + _MANTISSA_BITS - 1
    return Reciprocal(int(fraction * 2**_MANTISSA_BITS), value_shift + _MANTISSA_BITS - exponent)
