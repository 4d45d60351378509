"""The methods of `portable.scaling` as Thumb-2, at two or more cycles for each value."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.targets.portable import scaling as portable
from helia_aot.targets.portable.scaling import Form, Method, Scaling, table_of
from helia_aot.targets.thumb.code import Code, Register


def scaling(requantization: Requantization, gains: ArrayLike = 0) -> Scaling:
    """The constants for `requantize`, whose sums arrive multiplied by 2^gain."""
    found = portable.scaling(requantization, gains)
    if found.form.method is not Method.GENERAL:
        return found
    multipliers, shifts = requantization.multipliers, requantization.shifts
    left = np.where(multipliers == 0, 32, np.maximum(shifts, 0))
    right = np.maximum(-shifts, 0)
    # Twice the multiplier wraps to 2^32 less, for which SMMLAR's addend makes up.
    table = table_of(2 * multipliers, left | (right > 0) << 15 | right << 16)
    return found._replace(tables=(table,))


def requantize(
    code: Code, form: Form, value: Register, constants: Sequence[Register], gain: int = 0
) -> Register:
    """The int8 for a sum. It changes neither `value` nor `constants`."""
    if form.method is Method.LINE:
        height = code.compute("smmla", value, *constants)
        result = code.compute("ssat", "#8", height, f"asr #{form.shift + gain}")
    else:
        steps = _rounded if form.method is Method.ROUNDED else _general
        result = code.compute("ssat", "#8", steps(code, form, value, constants, gain))
    for bound, beyond, saturated in (form.low, "lt", -128), (form.high, "gt", 127):
        if bound != saturated:
            code.emit(f"cmp {result}, #{bound}; it {beyond}; mov{beyond} +{result}, #{bound}")
    return result


def _rounded(
    code: Code, form: Form, value: Register, constants: Sequence[Register], gain: int
) -> Register:
    multiplier, addend, shift = constants
    doubled = value if gain == 1 else value >> gain - 1 if gain else value << 1
    product = code.compute("smmlar", doubled, multiplier, addend)
    if form.fixes_ties:
        product = code.compute("add", product, doubled, "asr #31")
    return product >> shift


def _general(
    code: Code, form: Form, value: Register, constants: Sequence[Register], gain: int
) -> Register:
    multiplier, shifts = constants
    shifted = (value >> gain if gain else value) << shifts
    product = code.compute("smmlar", shifted, multiplier, shifted)
    right = code.compute("ror", shifts, "#16")  # Its top bit says whether it is more than 0.
    code.emit(f"cmn {product}, #0")  # This clears the carry flag, which a shift by 0 leaves alone.
    code.emit(f"it mi; submi +{product}, {product}, {right}, lsr #31")
    code.emit(f"asrs +{product}, {product}, {right}; adc +{product}, {product}, #0")
    return code.compute("ssat", "#16", product) + form.zero_point
