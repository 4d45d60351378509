"""exp, logistic, tanh, roots and softmax on the FPU. Each mirrors its portable template."""

import math
from collections.abc import Callable

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.c_text import float_bits
from helia_aot.targets.dsp.code import DspCode
from helia_aot.targets.dsp.floats import LANES, Floats, Lanes
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.routine import Record, Values

Function = Callable[[Lanes], Lanes]  # Made outside the loop, where it loads its constants.
_FRACTION_BITS = 23
_ONE_BITS = 127 << _FRACTION_BITS
_SERIES_TERMS = 5  # Their error is under 3e-7.
_SATURATED_TANH = 10.0


def _two_to_the_less_one(floats: Floats, domain: tuple[int, int]) -> Function:
    """2^f - 1, for a fraction f."""
    fit = np.polynomial.Chebyshev.interpolate(
        lambda f: np.expm1(f * math.log(2)) / f, _SERIES_TERMS - 1, domain
    )
    series = [*map(floats.constant, fit.convert(kind=np.polynomial.Polynomial).coef[::-1])]
    return lambda fractions: floats.polynomial(series, fractions)


def _exp(floats: Floats, gain: float = 1) -> Function:
    """e^(gain x).

    With its bias added, x log2(e) in fixed point is laid out as a float is: the whole part is the
    result's exponent, and the fraction gives the mantissa.
    """
    code, to_octaves, one = floats.code, floats.constant(gain / math.log(2)), floats.constant(1)
    series, fixed_point = _two_to_the_less_one(floats, (0, 1)), f"#{_FRACTION_BITS}"

    def exp(x: Lanes) -> Lanes:
        octaves = floats.each("vmul", x, to_octaves)
        words = floats.to_bits(floats.each("vcvt.s32.f32", octaves, [fixed_point], into=octaves))
        sums = [code.compute("qadd", word, code.held(_ONE_BITS)) for word in words]
        biased = [code.compute("usat", "#31", total) for total in sums]
        parts = [code.compute("ubfx", word, "#0", fixed_point) for word in biased]
        powers = floats.from_bits([word - part for word, part in zip(biased, parts, strict=True)])
        fractions = floats.from_bits(parts)
        floats.each("vcvt.f32.u32", fractions, [fixed_point], into=fractions)
        return floats.each("vmul", floats.each("vadd", series(fractions), one), powers)

    return exp


def _logistic(floats: Floats) -> Function:
    exp, one = _exp(floats, -1), floats.constant(1)
    return lambda x: floats.each("vdiv", one, floats.each("vadd", exp(x), one))


def _tanh(floats: Floats) -> Function:
    """-m / (m + 2) with the input's sign, where m = e^(-2|x|) - 1 keeps its precision near 0."""
    code, series = floats.code, _two_to_the_less_one(floats, (-1, 0))
    to_octaves, one, two = map(floats.constant, (-2 / math.log(2), 1, 2))

    def tanh(x: Lanes) -> Lanes:
        signed = floats.to_bits(x)
        sizes = [code.compute("bic", word, f"#{1 << 31:#x}") for word in signed]
        for size in sizes:
            code.set_if(size, "hi", float_bits(_SATURATED_TANH))
        octaves = floats.each("vmul", floats.from_bits(sizes), to_octaves)
        whole = floats.each("vcvt.s32.f32", octaves)
        rest = series(floats.each("vsub", octaves, floats.each("vcvt.f32.s32", whole)))
        unit, shift = code.held(_ONE_BITS), f"lsl #{_FRACTION_BITS}"
        powers = floats.from_bits(
            [code.compute("add", unit, n, shift) for n in floats.to_bits(whole)]
        )
        m = floats.each("vadd", floats.each("vmul", rest, powers), floats.each("vsub", powers, one))
        ratios = floats.to_bits(floats.each("vdiv", m, floats.each("vadd", m, two)))
        for word, ratio in zip(signed, ratios, strict=True):
            code.emit(f"bfi +{word}, {ratio}, #0, #31")
        return floats.from_bits(signed)

    return tanh


def _sqrt(floats: Floats) -> Function:
    return lambda x: floats.each("vsqrt", x)


def _rsqrt(floats: Floats) -> Function:
    one = floats.constant(1)
    return lambda x: floats.each("vdiv", one, floats.each("vsqrt", x))


_FUNCTIONS: dict[str, Callable[[Floats], Function]] = {
    "exp": _exp,
    "logistic": _logistic,
    "tanh": _tanh,
    "sqrt": _sqrt,
    "rsqrt": _rsqrt,
}


def float_function(code: DspCode, op: Record, values: Values) -> None:
    """A function of each float, four at a time."""
    if values["function"] not in _FUNCTIONS:
        raise Declined
    floats, source, output = Floats(code), op["input"], op["output"]
    function = _FUNCTIONS[values["function"]](floats)
    for width in code.in_widths(op["count"], (LANES, 1), "element"):
        results = function(floats.load_next(DType.FLOAT32, source, width))
        floats.store_next(DType.FLOAT32, results, output)


def softmax_f32(code: DspCode, op: Record, values: Values) -> None:
    """For each row: its largest value, the exponentials and their sum, and then the shares."""
    floats, source, output, depth = Floats(code), op["input"], op["output"], op["depth"]
    exponential, one = _exp(floats, values["beta"]), floats.constant(1)
    with code.repeat(op["rows"], "row"):
        largest, pointer = floats.load(source), code.copy(source)
        with code.repeat(depth, "largest"):
            floats.set_if(largest, "mi", floats.load_next(DType.FLOAT32, pointer, 1))
        total, pointer = floats.constant(0), code.copy(output)
        with code.repeat(depth, "exp"):
            below = floats.each("vsub", floats.load_next(DType.FLOAT32, source, 1), largest)
            exps = exponential(below)
            floats.store_next(DType.FLOAT32, exps, pointer)
            floats.each("vadd", total, exps, into=total)
        scale = floats.each("vdiv", one, total)
        with code.repeat(depth, "share"):
            floats.store_next(
                DType.FLOAT32, floats.each("vmul", floats.load(output), scale), output
            )
