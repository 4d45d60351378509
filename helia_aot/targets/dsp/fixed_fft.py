"""The forward int16 FFT of fixed_fft.c.j2, with a complex point in each register."""

from helia_aot.air.enums import DType
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import HALFWORD, Code, Register
from helia_aot.targets.thumb.routine import Record, Values

_ONE = DType.INT16.limits[1]


def fixed_fft(code: Code, op: Record, values: Values) -> None:
    """The forward int16 FFT of each row: a reordering, the passes, and the split into bins."""
    if values["bits"] != 16 or values["is_inverse"]:
        raise Declined
    source, points = op["input"], op["output"]
    with code.repeat(op["rows"], "row"):
        _scatter(op, source, points)
        end = points + (op["size"] << 2)
        with code.when(op["first_span"], "eq", 2):
            _radix_2(code.copy(points), end)
        _radix_4(op, points, end)
        _split(op, points, end)
        points.set(end + 4)


def _divided(z: Register, divisor: int) -> Register:
    """The factor is doubled, which leaves each result in a top half."""
    code = z.code
    factor, half = code.held(2 * (_ONE // divisor)), code.held(1 << 15)
    real, imaginary = (code.compute(f"smla{part}b", z, factor, half) for part in "bt")
    return code.compute("pkhtb", imaginary, real, "asr #16")


def _times(z: Register, w: Register) -> Register:
    code, half = z.code, z.code.held(1 << 14)
    real, imaginary = (code.compute(mnemonic, z, w, half) for mnemonic in ("smlsd", "smladx"))
    return code.compute("pkhbt", real >> 15, imaginary, "lsl #1")


def _scatter(op: Record, source: Register, points: Register) -> None:
    """Puts the row's points in their places, and zeros after it. It moves `source` on."""
    code, places, left = op.code, op["places"], op["length"]
    end = places + (op["size"] << 1)

    def put(point: Register) -> None:
        (place,) = code.load_next(HALFWORD, places, 1)
        code.emit(f"str {point}, [{points}, {place}, lsl #2]")

    for dtype, count in (DType.INT32, 2), (HALFWORD, 1):
        with code.consume(left, count, "sample"):
            put(*code.load_next(dtype, source, 1))
    zeros = end - places
    with code.consume(zeros, HALFWORD.size, "zero"):
        put(code.held(0))


def _radix_2(at: Register, end: Register) -> None:
    code = at.code
    with code.loop("pair") as again:
        a, b = (_divided(z, 2) for z in [code.word(at), code.word(at, 4)])
        b = _times(b, code.held(_ONE))
        code.store_next(DType.INT32, [code.compute(m, a, b) for m in ("sadd16", "ssub16")], at)
        code.jump_if(at, "ne", end, again)


def _radix_4(op: Record, points: Register, end: Register) -> None:
    """A pass goes through the butterflies that share twiddles, and then takes the next twiddles."""
    code, twiddles, step = op.code, op["twiddles"], op["first_span"] << 2
    done = code.label("transformed")
    with code.loop("pass") as next_pass:
        code.jump_if(points + step, "hs", end, done)
        first = code.copy(points)
        with code.repeat(step >> 2, "twiddle"):
            at, roots = code.copy(first), [code.word(twiddles)]
            roots += [code.load(DType.INT32, twiddles, offset) for offset in (step, step << 1)]
            with code.loop("butterfly") as again:
                _butterfly(at, step, roots)
                code.jump_if(at, "lo", end, again)
            first += 4
            twiddles += 4
        twiddles += step << 1
        step.set(step << 2)
        code.jump(next_pass)
    code.place(done)


def _butterfly(at: Register, step: Register, roots: list[Register]) -> None:
    """It leaves `at` four steps on."""
    code = at.code
    later = code.compute("add", at, step, "lsl #1")
    loaded = [code.load(DType.INT32, base, offset) for base in (at, later) for offset in (0, step)]
    a, *rest = (_divided(z, 4) for z in loaded)
    b, c, d = map(_times, rest, roots)
    total, difference = code.compute("sadd16", a, c), code.compute("ssub16", a, c)
    other, gap = code.compute("sadd16", b, d), code.compute("ssub16", b, d)
    for mnemonic in "sadd16", "ssax", "ssub16", "sasx":
        terms = (difference, gap) if mnemonic.endswith("x") else (total, other)
        code.store(DType.INT32, code.compute(mnemonic, *terms), at)
        at += step


def _split(op: Record, points: Register, end: Register) -> None:
    code, twiddles, low, high = op.code, op["split"], points + 4, end - 4
    with code.loop("bin") as again:
        a, b, (w,) = code.word(low), code.word(high), code.load_next(DType.INT32, twiddles, 1)
        conjugate = code.compute("pkhbt", b, code.compute("ssub16", code.held(0), b))
        a, b = _divided(a, 2), _divided(conjugate, 2)
        even, odd = code.compute("sadd16", a, b), _times(code.compute("ssub16", a, b), w)
        code.store_next(DType.INT32, [code.compute("shadd16", even, odd)], low)
        halves = code.compute("shsub16", even, odd), code.compute("shsub16", odd, even)
        code.store(DType.INT32, code.compute("pkhbt", *halves), high)
        high -= 4
        code.jump_if(low, "ls", high, again)
    first = _divided(code.word(points), 2)
    for place, real in (points, first + (first >> 16)), (end, first - (first >> 16)):
        code.store(DType.INT32, code.compute("uxth", real), place)
