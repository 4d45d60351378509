"""The fields of a float32 that is held in an integer register."""

from helia_aot.targets.thumb.code import Register

FRACTION_BITS = 23
SIGN = 1 << 31


def exponent_of(bits: Register) -> Register:
    """With its bias. It leaves the zero flag set if that is 0."""
    return (bits << 1).unsigned_shift(FRACTION_BITS + 1)


def mantissa_of(bits: Register, length: int = FRACTION_BITS + 1) -> Register:
    """So many of its bits, from the leading 1."""
    return ((bits << 31 - FRACTION_BITS) | SIGN).unsigned_shift(32 - length)
