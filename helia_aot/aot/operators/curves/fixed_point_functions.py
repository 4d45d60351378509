"""The fixed-point functions behind TFLite-Micro's int8 softmax. Qm.n has n fractional bits."""

import math

import numpy as np

from helia_aot.fixed_point import INT32_MAX, doubling_high_multiply, rounding_shift_right

multiply = doubling_high_multiply
SUM_SHIFT = 12  # Exponentials are Q0.31, and their sum is Q12.19.


def q31(real: float) -> int:
    return round(real * 2**31)


# The kernels' templates read these too. In Q2.29, the line that first guesses 1 / x on [0.5, 1):
GUESS_AT_ZERO, GUESS_SLOPE = q31(48 / 17 / 4), q31(-32 / 17 / 4)
# The terms of `logarithm`, whose rational function is centred on the fourth root of 1/2:
ROOT_HALF, LOG_CENTRE, LN_2 = q31(0.5**0.5), q31(0.5**0.25), q31(math.log(2))
LOG_CUBE, LOG_SQUARE, LOG_LINEAR = (q31(2**0.25 * share) for share in (11 / 240, 1 / 20, 1 / 4))
LOG_CONSTANT = q31(2**0.75 - 2**0.25)


def bit_length(values: np.ndarray) -> np.ndarray:
    return np.frexp(values.astype(np.float64))[1].astype(np.int64)


def leading_zeros(values: np.ndarray) -> np.ndarray:
    return 32 - bit_length(values)


def exp_of_negative(values: np.ndarray, integer_bits: int = 5) -> np.ndarray:
    """exp in Q0.31: a series about -1/8 for the fraction, and a factor for each higher bit."""
    quarter = 1 << (29 - integer_bits)
    fraction = (values & (quarter - 1)) - quarter
    x = (fraction << integer_bits) + (1 << 28)
    square = multiply(x, x)
    high_terms = rounding_shift_right(multiply(square, square), 2) + multiply(square, x)
    series = x + rounding_shift_right(multiply(high_terms, q31(1 / 3)) + square, 1)
    centre = q31(math.exp(-1 / 8))
    result = centre + multiply(centre, series)
    for bit in range(integer_bits + 2):
        scaled = multiply(result, q31(math.exp(-(2.0 ** (bit - 2)))))
        result = np.where((fraction - values) & (quarter << bit), scaled, result)
    return np.where(values == 0, INT32_MAX, result)


def reciprocal(half: np.ndarray) -> np.ndarray:
    """1 / (2 * half), both in Q0.31, for half in [0.5, 1): three steps of Newton's method."""
    x = GUESS_AT_ZERO + multiply(half, GUESS_SLOPE)
    for _ in range(3):
        x = x + 4 * multiply(x, 2**29 - multiply(half, x))
    return np.minimum(2 * x, INT32_MAX)


def rescale_wide(values: np.ndarray, multiplier: int, shift: int) -> np.ndarray:
    """MultiplyByQuantizedMultiplier of 64-bit values, which keeps 16 bits of the multiplier."""
    reduced = min((multiplier + (1 << 15)) >> 16, 0x7FFF)
    return (values * reduced + (1 << (14 - shift))) >> (15 - shift)


def logarithm(values: np.ndarray) -> np.ndarray:
    """Q12.19, of 1 or more, to Q5.26: a power of √2, and a rational function of what is left."""
    zeros, root_zeros = leading_zeros(values), leading_zeros(multiply(values, ROOT_HALF)) - 1
    rest = np.minimum(2 * multiply(values << (zeros - 1), ROOT_HALF), values << root_zeros)
    rest = np.minimum(rest, INT32_MAX)
    power = np.maximum(4 * (12 - zeros) + 1, 4 * (12 - root_zeros) - 1) << 23
    mean, gap = (rest + LOG_CENTRE + 1) >> 1, 2 * (rest - LOG_CENTRE)
    square = multiply(gap, gap)
    numerator = multiply(gap, rest) + multiply(multiply(gap, square), LOG_CUBE)
    series = LOG_CONSTANT + gap + multiply(square, LOG_SQUARE)
    denominator = multiply(mean, series) + multiply(gap, LOG_LINEAR)
    fraction = multiply(rounding_shift_right(numerator, 6), reciprocal((denominator + 2**31) >> 1))
    return 2 * (multiply(power, LN_2) + fraction)
