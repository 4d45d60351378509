"""QUANTIZE and DEQUANTIZE of bytes, exactly, from the bits of the floats.

The library takes several hundred cycles for each.
"""

from helia_aot.targets.armv6m.float_bits import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    SPARE_BITS,
    exponent_of,
    mantissa_of,
)
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.maps import map_each
from helia_aot.targets.thumb.routine import Record, Values

_ROUGH_BITS = FRACTION_BITS + 1 - SPARE_BITS  # Of two mantissas, so that their product fits a word.
_UNDER_HALF = 2 ** (SPARE_BITS - 1) - 1  # Added to the spare bits, it rounds ties down.
_MOST_DOUBLINGS = 11  # From half the scale. Any larger value is beyond the range of a byte.
_MOST_HALF_STEPS = 2 << _MOST_DOUBLINGS


def quantize(code: Code, op: Record, values: Values) -> None:
    """Quantises in integers: a rough product leaves two candidates, and a remainder picks one."""
    dtype = values["map"].output.dtype
    if dtype.size > 1 or not values["ordinary_scale"]:
        raise Declined
    scale, reciprocal, zero_point = op["scale"], op["reciprocal"], op["zero_point"]
    half_exponent, divisor = exponent_of(scale) - 1, mantissa_of(scale)
    rough = mantissa_of(reciprocal, _ROUGH_BITS)
    rough_shift = -(half_exponent + exponent_of(reciprocal)) + 2 * (EXPONENT_BIAS + _ROUGH_BITS - 1)

    def compute(real: Register) -> Register:
        doublings, steps = exponent_of(real) - half_exponent, code.copy(0)
        with code.when(doublings, "ge", 0):
            code.set_if(doublings, "gt", _MOST_DOUBLINGS)
            mantissa = mantissa_of(real)
            steps.set(((mantissa >> SPARE_BITS) * rough).unsigned_shift(rough_shift - doublings))
            tie = (steps << 1) + 1  # In half steps.
            shortfall = tie * divisor - (mantissa << doublings) - 1
            with code.when(shortfall, "lo", _MOST_HALF_STEPS):
                # The reference's quotient has 24 bits, so one just below the tie rounds up to it.
                shortfall -= divisor >> code.leading_zeros(tie) - (SPARE_BITS - 1)
            steps -= shortfall >> 31
        sign = real >> 31
        return code.saturate((steps ^ sign) - sign + zero_point, dtype)

    map_each(op, values, compute, lanes=1)


def dequantize(code: Code, op: Record, values: Values) -> None:
    """Dequantises in integers: a centred byte times the scale's mantissa fits 32 bits."""
    if values["map"].inputs[0].dtype.size > 1 or not values["ordinary_scale"]:
        raise Declined
    scale, zero_point = op["scale"], op["zero_point"]
    mantissa, exponent = mantissa_of(scale), exponent_of(scale) + (SPARE_BITS - 1)

    def compute(stored: Register) -> Register:
        real = stored - zero_point
        with code.when(real, "ne", 0):
            sign = real >> 31
            product = ((real ^ sign) - sign) * mantissa
            zeros = code.leading_zeros(product)
            product = product << zeros
            kept = product.unsigned_shift(SPARE_BITS)
            is_odd = (kept << 31).unsigned_shift(31)  # Ties go to the even neighbour.
            kept += (code.compute("uxtb", product) + is_odd + _UNDER_HALF) >> SPARE_BITS
            real.set((((exponent - zeros) << FRACTION_BITS) + kept) | (sign << 31))
        return real

    map_each(op, values, compute, lanes=1)
