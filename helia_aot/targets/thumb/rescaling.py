"""`fixed_point.rescale`, for a multiplier and a shift that the routine reads as it runs."""

from collections.abc import Callable

from helia_aot.targets.thumb.code import Register, Value

Rescale = Callable[[Register, Value], Register]  # Takes a value, and a zero point to add.


def rescaler(multiplier: Register, shift: Register, *, down: bool, bits: int = 32) -> Rescale:
    """Prepares outside a loop. `down` promises a negative shift, and `bits` bounds the values."""
    code = multiplier.code
    if not down:
        right = -shift & (shift >> 31)
        return two_way_rescaler(multiplier, shift + right, right)
    parts, right = code.split_multiplier(multiplier, bits), -shift

    def rescale(value: Register, zero_point: Value) -> Register:
        return code.rounding_shift(code.split_multiply(value, parts, bits), right, zero_point)

    return rescale


def two_way_rescaler(multiplier: Register, left: Register, right: Register) -> Rescale:
    """A rescaler that takes any multiplier, and shifts that may be 0."""
    code = multiplier.code

    def rescale(value: Register, zero_point: Value) -> Register:
        product, addend = code.high_multiply(value << left, multiplier), code.held(zero_point)
        product += (-right & product) >> 31  # Ties go away from zero, if there is a shift.
        code.emit(f"adds +{product}, #0")  # A shift by no bits leaves the carry flag as it was.
        return code.rounding_shift(product, right, addend)

    return rescale
