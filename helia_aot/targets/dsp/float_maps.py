"""Element-wise routines and pools on floats. Each mirrors its portable template."""

from collections.abc import Callable

from helia_aot.air.enums import DType
from helia_aot.aot.operators.reduction.windows import Fold
from helia_aot.targets.dsp.code import DspCode
from helia_aot.targets.dsp.floats import LANES, Floats, Lanes
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.maps import map_lanes
from helia_aot.targets.thumb.pools import Folder, fold_windows
from helia_aot.targets.thumb.routine import Record, Values

_SURE_BITS = 20  # Of a product by a reciprocal. It is within 2 of the quotient in the last of them.
_DOUBT = 4  # So this many values round a tie may lie on either side of it.


def plain_map(code: DspCode, op: Record, values: Values) -> None:
    """One or two operations on each float."""
    loop, floats, steps = values["map"], Floats(code), values["steps"]
    if any(operand.dtype is not DType.FLOAT32 for operand in (*loop.inputs, loop.output)):
        raise Declined

    def squared(x: Lanes) -> Lanes:
        return floats.each("vmul", x, x)

    def prelu(x: Lanes, slopes: Lanes) -> Lanes:
        results = floats.each("vmul", x, slopes)
        for value, result in zip(x, results, strict=True):
            compare = f"vcmp.f32 {value}, #0; vmrs APSR_nzcv, fpscr"
            code.emit(f"{compare}; it ge; vmovge.f32 +{result}, {value}")
        return results

    def hard_swish(x: Lanes) -> Lanes:
        ramp = floats.each("vadd", floats.each("vmul", x, sixth), half)
        return floats.each("vmul", x, floats.set_if(floats.set_if(ramp, "mi", zero), "gt", one))

    formulas: dict[str, Callable[..., Lanes]] = {
        "copy": lambda a: floats.each("vmov", a),
        "square": squared,
        "squared_difference": lambda a, b: squared(floats.each("vsub", a, b)),
        "maximum": lambda a, b: floats.set_if(floats.each("vmov", b), "mi", a),
        "minimum": lambda a, b: floats.set_if(floats.each("vmov", b), "gt", a),
        "prelu": prelu,
        "hard_swish": hard_swish,
    }
    if not {*steps} <= {*formulas, "add", "sub", "mul", "div", "abs", "neg"}:
        raise Declined
    if "hard_swish" in steps:
        zero, sixth, half, one = map(floats.constant, (0, 1 / 6, 1 / 2, 1))
    bounds = [floats.from_bits([op[end]]) for end in ("low", "high") if values["clamped"]]

    def apply(step: str, *operands: Lanes) -> Lanes:
        return formulas[step](*operands) if step in formulas else floats.each(f"v{step}", *operands)

    def compute(*inputs: Lanes) -> Lanes:
        results = apply(steps[0], *inputs[:2])
        results = apply(steps[1], results, inputs[2]) if steps[1:] else results
        for condition, bound in zip(("mi", "gt"), bounds, strict=False):
            floats.set_if(results, condition, bound)
        return results

    map_lanes(op, loop, compute, 1 if values["single"] else LANES, floats)


def quantize(code: DspCode, op: Record, values: Values) -> None:
    """Quantises by the scale's reciprocal, and divides only where that comes close to a tie."""
    if not values["ordinary_scale"]:
        raise Declined
    floats, dtype, zero_point = Floats(code), values["map"].output.dtype, op["zero_point"]
    scale, reciprocal = (floats.from_bits([op[field]]) for field in ("scale", "reciprocal"))
    fraction = _SURE_BITS - 8 * dtype.size
    offset = (zero_point << fraction) + ((1 << fraction - 1) + _DOUBT // 2)

    def in_fixed_point(steps: Lanes, bits: int) -> list[Register]:
        return floats.to_bits(floats.each("vcvt.s32.f32", steps, [f"#{bits}"], into=steps))

    def compute(reals: Lanes) -> list[Register]:
        estimates = in_fixed_point(floats.each("vmul", reals, reciprocal), fraction)
        results = []
        for real, estimate in zip(reals, estimates, strict=True):
            steps = code.compute("qadd", estimate, offset)
            with code.when_clear(steps, (1 << fraction) - _DOUBT):
                (halves,) = in_fixed_point(floats.each("vdiv", [real], scale), 1)
                halves = code.compute("ssat", f"#{8 * dtype.size + 3}", halves)
                steps.set(code.rounding_shift(halves + (halves >> 31), 1, zero_point) << fraction)
            results.append(code.saturate(steps, dtype, fraction))
        return results

    map_lanes(op, values["map"], compute, LANES, floats)


def dequantize(code: DspCode, op: Record, values: Values) -> None:
    """Turns each integer into a float, and scales it."""
    floats = Floats(code)
    scale, zero_point = floats.from_bits([op["scale"]]), floats.from_integers([op["zero_point"]])

    def compute(stored: Lanes) -> Lanes:
        return floats.each("vmul", floats.each("vsub", stored, zero_point), scale)

    map_lanes(op, values["map"], compute, LANES, floats)


class _FloatFolder(Folder):
    def __init__(self, floats: Floats, op: Record, values: Values, channels: int) -> None:
        super().__init__(op, values, DType.FLOAT32, channels)
        self.floats, self.sums = floats, values["fold"] is Fold.SUM

    def start(self) -> list[str]:
        first = self.code.copy(0) if self.sums else self.op["low" if self.seeks_largest else "high"]
        return self.floats.from_bits([first] * self.channels)

    def take(self, totals: list[str], pixel: Register) -> None:
        values = self.floats.load(pixel, self.channels)
        if self.sums:
            self.floats.each("vadd", totals, values, into=totals)
        else:
            self.floats.set_if(totals, "mi" if self.seeks_largest else "gt", values)

    def finish(self, totals: list[str], strip: Record, output: Register) -> None:
        floats = self.floats
        if self.sums:
            floats.each("vmul", totals, floats.from_bits([strip["multiplier"]]), into=totals)
        for condition, end in (("mi", "low"), ("gt", "high")) if self.values["clamps"] else ():
            floats.set_if(totals, condition, floats.from_bits([self.op[end]]))
        floats.store_next(DType.FLOAT32, totals, output)


def pool(code: DspCode, op: Record, values: Values) -> None:
    """The largest, the smallest or the scaled sum of each window of floats."""
    if not values["is_float"] or values["fold"] not in (Fold.SUM, Fold.MAX, Fold.MIN):
        raise Declined
    fold_windows(op, values, [_FloatFolder(Floats(code), op, values, n) for n in (8, 1)])
