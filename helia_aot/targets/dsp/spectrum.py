"""The float FFT's passes and the mel bank on the FPU. Each mirrors its portable template."""

from helia_aot.air.enums import DType
from helia_aot.aot.operators.signal.spectrum import Spectrum
from helia_aot.targets.dsp.code import DspCode
from helia_aot.targets.dsp.floats import LANES, Floats, Lanes
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.copies import copy_run
from helia_aot.targets.thumb.routine import Record, Values

_POINT = 8  # Bytes. In registers, a point is two lanes.
_TWIDDLES = 3 * _POINT  # Those of a butterfly: w, w^2 and w^3.


class FloatSpectrum(Spectrum):
    """The operator's own kernels, in place of the portable ones in integers."""


def _times(floats: Floats, z: Lanes, w: Lanes) -> list[str]:
    products = floats.each("vmul", [z[0], z[1], z[0], z[1]], [w[0], w[1], w[1], w[0]])
    real = floats.each("vsub", products[:1], products[1:2])
    return real + floats.each("vadd", products[2:3], products[3:])


def _butterfly(floats: Floats, points: list[list[str]], twiddles: list[list[str]]) -> list[Lanes]:
    a, b, c, d = points
    total, difference = floats.each("vadd", a, c), floats.each("vsub", a, c)
    other, turned = floats.each("vadd", b, d), floats.each("vsub", [b[1], d[0]], [d[1], b[0]])
    first, *rest = (
        floats.each(mnemonic, *terms)
        for mnemonic in ("vadd", "vsub")
        for terms in ((total, other), (difference, turned))
    )
    if twiddles:
        rest = [_times(floats, z, w) for z, w in zip(rest, twiddles, strict=True)]
    return [first, *rest]


def _quarters(first: Register, step: Register) -> list[Register]:
    pointers = [first.code.copy(first)]
    while len(pointers) < 4:
        pointers.append(pointers[-1] + step)
    return pointers


def _next_points(floats: Floats, pointers: list[Register]) -> list[list[str]]:
    points = [floats.load(pointer, 2) for pointer in pointers]
    for pointer in pointers:
        pointer += _POINT
    return points


def _twiddles(floats: Floats, table: Register, offset: int = 0) -> list[list[str]]:
    return [floats.load(table, 2, offset + power * _POINT) for power in range(3)]


def fft_first(code: DspCode, op: Record, values: Values) -> None:
    """Tapers the samples, and does the first radix-4 pass."""
    floats, output = Floats(code), op.pointer
    source, taper, table, size = map(code.argument, range(1, 5))
    sources, tapers = _quarters(source, size << 1), _quarters(taper, size << 1)
    with code.repeat(size >> 3, "butterfly"):
        for offset in 0, _TWIDDLES:
            both = _next_points(floats, sources + tapers)
            points = [floats.each("vmul", *pair) for pair in zip(both[:4], both[4:], strict=True)]
            for result in _butterfly(floats, points, _twiddles(floats, table, offset)):
                floats.store_next(DType.FLOAT32, result, output)
        table += 2 * _TWIDDLES


def fft_radix4(code: DspCode, op: Record, values: Values) -> None:
    """A radix-4 pass. Each group of `stride` butterflies shares its twiddles."""
    floats = Floats(code)
    source, table, size, stride = map(code.argument, range(1, 5))
    sources, outputs = _quarters(source, size << 1), _quarters(op.pointer, stride << 3)
    end, skip = code.copy(sources[1]), stride * (3 * _POINT)
    with code.loop("twiddle") as again:
        twiddles = _twiddles(floats, table)
        _butterflies(floats, stride, sources, outputs, twiddles)
        table += _TWIDDLES
        for output in outputs:
            output += skip
        code.jump_if(sources[0], "ne", end, again)


def _butterflies(
    floats: Floats,
    count: Register,
    sources: list[Register],
    outputs: list[Register],
    twiddles: list[list[str]],
) -> None:
    with floats.code.repeat(count, "butterfly"):
        results = _butterfly(floats, _next_points(floats, sources), twiddles)
        for result, output in zip(results, outputs, strict=True):
            floats.store_next(DType.FLOAT32, result, output)


def fft_last4(code: DspCode, op: Record, values: Values) -> None:
    """The last pass, if its radix is 4. It needs no twiddles."""
    source, size = map(code.argument, (1, 2))
    sources, outputs = _quarters(source, size << 1), _quarters(op.pointer, size << 1)
    _butterflies(Floats(code), size >> 2, sources, outputs, [])


def fft_last2(code: DspCode, op: Record, values: Values) -> None:
    """The last pass, if its radix is 2."""
    floats, (source, size) = Floats(code), map(code.argument, (1, 2))
    sources, outputs = ([first, first + (size << 2)] for first in (source, op.pointer))
    with code.repeat(size >> 1, "butterfly"):
        points = _next_points(floats, sources)
        results = [floats.each(mnemonic, *points) for mnemonic in ("vadd", "vsub")]
        for result, output in zip(results, outputs, strict=True):
            floats.store_next(DType.FLOAT32, result, output)


def fft_split(code: DspCode, op: Record, values: Values) -> None:
    """Bins 1 to size - 1 of the real FFT, doubled, from both ends inwards."""
    floats, part = Floats(code), values["part"]
    source, table, size = map(code.argument, (1, 2, 3))
    bin_bytes = _POINT if part == "complex" else 4
    rising, falling = source + _POINT, source + (size << 3) - _POINT
    low_bin, high_bin = op.pointer + bin_bytes, op.pointer + size * bin_bytes - bin_bytes
    with code.repeat(size >> 1, "bin"):
        a, b, twiddle = (floats.load(pointer, 2) for pointer in (rising, falling, table))
        sums, gaps = floats.each("vadd", a, b), floats.each("vsub", [b[0], a[1]], [a[0], b[1]])
        even, odd = [sums[0], gaps[1]], _times(floats, [sums[1], gaps[0]], twiddle)
        low = floats.each("vadd", even, odd)
        high = floats.each("vsub", [even[0], odd[1]], [odd[0], even[1]])
        results = {"real": [low[:1], high[:1]], "imaginary": [low[1:], high[1:]]}
        if part == "power":
            squares = floats.each("vmul", low + high, low + high)
            results[part] = [[x] for x in floats.each("vadd", squares[::2], squares[1::2])]
        for lanes, place in zip(results.get(part, [low, high]), (low_bin, high_bin), strict=True):
            floats.store(lanes, place)
        rising += _POINT
        falling -= _POINT
        low_bin += bin_bytes
        high_bin -= bin_bytes
        table += _POINT


def fft_square_roots(code: DspCode, op: Record, values: Values) -> None:
    """Replaces each power by its square root."""
    floats = Floats(code)
    for width in code.in_widths(code.argument(1), (LANES, 1), "roots"):
        roots = floats.each("vsqrt", floats.load(op.pointer, width))
        floats.store_next(DType.FLOAT32, roots, op.pointer)


def fft_pad(code: DspCode, op: Record, values: Values) -> None:
    """Copies a frame, and puts zeros after it."""
    source, count, total = map(code.argument, (1, 2, 3))
    zeros = total - count
    copy_run(source, op.pointer, count << 2)
    for width in code.in_widths(zeros, (LANES, 1), "zero"):
        code.store_next(DType.INT32, [code.held(0)] * width, op.pointer)


def banded(code: DspCode, op: Record, values: Values) -> None:
    """A dense layer whose rows are short runs of weights, four channels at a time."""
    floats, row, first_output = Floats(code), op["input"], op["output"]
    with code.repeat(op["rows"], "row"):
        runs, weights, output = op["runs"], op["weights"], code.copy(first_output)
        with code.repeat((op["channels"] + (LANES - 1)) >> 2, "group"):
            length, *starts = code.load_next(DType.INT32, runs, 1 + LANES)
            sources = [(start << 2) + row for start in starts]
            sums = floats.load_next(DType.FLOAT32, weights, LANES)
            with code.repeat(length, "band"):
                inputs = [lane for source in sources for lane in floats.load(source)]
                factors = floats.load_next(DType.FLOAT32, weights, LANES)
                floats.each("vadd", sums, floats.each("vmul", inputs, factors), into=sums)
                for source in sources:
                    source += 4
            floats.store_next(DType.FLOAT32, sums, output)
        row += op["depth"] << 2
        first_output += op["channels"] << 2
