"""The fields of a float32 that is held in an integer register."""

from helia_aot.targets.thumb.code import Register

FRACTION_BITS, EXPONENT_BIAS = 23, 127
SPARE_BITS = 31 - FRACTION_BITS  # Of a word that holds a mantissa with its leading 1.
SIGN = 1 << 31


def exponent_of(bits: Register) -> Register:
    """The biased exponent. Computing it sets the zero flag if it is 0."""
    return (bits << 1).unsigned_shift(FRACTION_BITS + 1)


def mantissa_of(bits: Register, length: int = FRACTION_BITS + 1) -> Register:
    """The top `length` bits of the mantissa, with its leading 1."""
    return ((bits << SPARE_BITS) | SIGN).unsigned_shift(32 - length)
