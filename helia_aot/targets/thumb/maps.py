"""Element-wise routines on integers. Each mirrors the portable template of the same name."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from helia_aot.air.enums import DType
from helia_aot.aot.operators.elementwise.broadcast import Layout
from helia_aot.aot.operators.elementwise.line_fit import FRACTION_BITS
from helia_aot.aot.operators.elementwise.map_loop import MapLoop
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import EACH_BYTE, Code, Register, Value
from helia_aot.targets.thumb.rescaling import rescaler
from helia_aot.targets.thumb.routine import Record, Values

_SUM_BITS = 24  # Of fraction in an affine sum that has no headroom.
_SAMPLE_BITS = 7  # An int16 table has a sample for every 2^7 inputs.


class Memory(Protocol):
    """Moves values between memory and registers of some kind."""

    def load_next(self, dtype: DType, base: Register, count: int) -> list[Any]: ...
    def store_next(self, dtype: DType, values: Sequence[Any], base: Register) -> None: ...


def map_lanes(
    op: Record, loop: MapLoop, compute: Callable[..., Sequence[Any]], lanes: int, memory: Memory
) -> None:
    """The loop of map_loop.c.j2. `compute` takes a list of values for each input."""
    code, output = op.code, op["output"]
    pointers = [op[f"inputs.{index}"] for index in range(len(loop.inputs))]

    def row(length: Register) -> None:
        readers = [
            code.copy(pointer) if operand.layout in (Layout.ROW, Layout.SCALAR) else pointer
            for operand, pointer in zip(loop.inputs, pointers, strict=True)
        ]
        sources = [*zip(loop.inputs, readers, strict=True)]
        splats = {x: memory.load_next(x.dtype, at, 1) for x, at in sources if x.is_splat}
        for width in code.in_widths(length, (lanes, 1), "element"):
            inputs = [
                splats[x] * width if x.is_splat else memory.load_next(x.dtype, at, width)
                for x, at in sources
            ]
            memory.store_next(loop.output.dtype, compute(*inputs), output)

    if not loop.has_rows:
        row(op["row"])
        return
    left = op["count"]
    with code.loop("row") as again:
        length = op["row"]
        code.set_if(length, "hi", left)
        left -= length
        row(length)
        code.jump_if(left, "ne", 0, again)


def map_each(op: Record, values: Values, compute: Callable[..., Register], lanes: int) -> None:
    map_lanes(op, values["map"], lambda *inputs: [*map(compute, *inputs)], lanes, op.code)


def map_array(
    op: Record, dtype: DType, compute: Callable[[Register], Register], lanes: int
) -> None:
    code, source, output = op.code, op["input"], op["output"]
    for width in code.in_widths(op["count"], (lanes, 1), "element"):
        code.store_next(dtype, [*map(compute, code.load_next(dtype, source, width))], output)


def _limiter(op: Record, values: Values) -> Callable[[Register], Register]:
    dtype = values["map"].output.dtype
    low, high = (op["low"], op["high"]) if values["clamped"] else dtype.limits
    return lambda value: op.code.limit(value, dtype, low, high)


def affine_sum(code: Code, op: Record, values: Values) -> None:
    """An int8 ADD or SUB, as two multiply-adds and a shift."""
    first, second, bias = op["weights.0"], op["weights.1"], op["bias"]
    shift, limit = -op["headroom"] + _SUM_BITS, _limiter(op, values)

    def compute(a: Register, b: Register) -> Register:
        return limit(code.multiply_add(b, second, code.multiply_add(a, first, bias)) >> shift)

    map_each(op, values, compute, lanes=2)


def channel_lines(code: Code, op: Record, values: Values) -> None:
    """One or two rounded lines, down the rows of one channel after another."""
    records, channels, sides = op["records"], op["channels"], values["sides"]
    first_input, first_output = op["input"], op["output"]

    def height(lines: list[list[Register]], x: Register) -> Register:
        """The value of the last line at `x`, before its fraction is dropped."""
        for index, (gain, bias) in enumerate(lines):
            x = code.multiply_add(x >> FRACTION_BITS if index else x, gain, bias)
        return x

    def result(x: Register) -> Register:
        y = height(lines[-sides[-1] :], x)
        if sides[1:]:
            with code.when(x, "lt", split):
                y.set(height(lines[: sides[0]], x))
        if values["clamped"]:
            return code.clamp(y >> FRACTION_BITS, *bounds)
        return code.saturate(y, DType.INT8, FRACTION_BITS)

    two_rows = channels << 1
    with code.repeat(channels, "channel"):
        lines = [code.load_next(DType.INT32, records, 2) for _ in range(sum(sides))]
        bounds = code.load_next(DType.INT32, records, 2)
        split = op["split"] if sides[1:] else 0
        rows, source, output = op["rows"], code.copy(first_input), code.copy(first_output)
        for width in code.in_widths(rows, (2, 1), "element"):
            inputs = [code.load(DType.INT8, source, offset) for offset in (0, channels)[:width]]
            source += channels if width == 1 else two_rows
            for x in inputs:
                code.store(DType.INT8, result(x), output)
                output += channels
        first_input += 1
        first_output += 1


def scaled_map(code: Code, op: Record, values: Values) -> None:
    """Quantised arithmetic on each element, by TFLite-Micro's own steps."""
    kind, inputs, raised = values["kind"], values["map"].inputs, values.get("bits", 0)
    if kind == "quotient":
        raise Declined
    bits = [8 * operand.dtype.size for operand in inputs]
    offsets = [0 if values["symmetric"] else op[f"offsets.{i}"] for i in range(len(inputs))]
    zero_point: Value = 0 if values["symmetric"] else op["zero_point"]
    outer_bits = {"product": sum(bits), "sum": 32}.get(kind, bits[0] + raised)
    outer = rescaler(op["multiplier"], op["shift"], down=values["down"], bits=outer_bits)
    if "inner_down" in values:
        scaling = op["inner_multiplier"], op["inner_shift"]
        inner_bits = bits[1] + (raised if kind == "sum" else bits[0])
        inner = rescaler(*scaling, down=values["inner_down"], bits=inner_bits)
    limit = _limiter(op, values)

    def total(x: Register, z: Register) -> Register:
        first = x << raised - 1 if raised else (x + 1) >> 1
        second = inner(z << raised, 0)
        if values["combine"] == "add":
            return outer(first + second, zero_point)
        difference = first - second if values["combine"] == "sub" else second - first
        return outer(difference * difference if values["squared"] else difference, zero_point)

    def two_slopes(x: Register, z: Register) -> Register:
        result, negative, done = code.new(), code.label("negative"), code.label("scaled")
        code.jump_if(x, "lt", 0, negative)
        result.set(outer(x, zero_point))
        code.jump(done)
        code.place(negative)
        result.set(-inner(z * x, 0) + zero_point if values["negated"] else inner(z * x, zero_point))
        code.place(done)
        return result

    forms: dict[str, Callable[..., Register]] = {
        "sum": total,
        "two_slopes": two_slopes,
        "product": lambda x, z: outer(x * z, zero_point),
        "rescaling": lambda x: outer(x << raised, zero_point),
    }

    def compute(*stored: Register) -> Register:
        return limit(forms[kind](*(v + offset for v, offset in zip(stored, offsets, strict=True))))

    map_each(op, values, compute, lanes=2 if code.HAS_SIMD and "inner_down" not in values else 1)


def offset_bytes(code: Code, op: Record, values: Values) -> None:
    """Clamps each byte, and adds an offset."""
    offset = op["offset"]
    if values["clamped"]:
        low, high = op["low"], op["high"]
        map_each(op, values, lambda a: code.clamp(a, low, high) + offset, lanes=2)
        return
    # With no clamp, the offset can only flip each byte's top bit, or do nothing.
    source, output, left = op["inputs.0"], op["output"], op["count"]
    flips = (offset & 0xFF) * EACH_BYTE
    for dtype, count in (DType.INT32, 2), (DType.UINT8, 1):
        with code.consume(left, count * dtype.size, "element"):
            code.store_next(
                dtype, [x ^ flips for x in code.load_next(dtype, source, count)], output
            )


def plain_map(code: Code, op: Record, values: Values) -> None:
    """The larger or the smaller of each two integers."""
    condition = {("maximum",): "lt", ("minimum",): "gt"}.get(values["steps"])
    if not condition or values["map"].output.dtype.size > 2:
        raise Declined

    def compute(a: Register, b: Register) -> Register:
        result = code.copy(a)
        code.set_if(result, condition, b)
        return result

    map_each(op, values, compute, lanes=2)


def activation_lut(code: Code, op: Record, values: Values) -> None:
    """Looks each byte up in a table."""
    table = op["table"] + values["offset"]
    map_array(op, DType.INT8, lambda x: code.load(DType.UINT8, table, x), lanes=4)


def interpolate_s16(code: Code, op: Record, values: Values) -> None:
    """Interpolates each int16 between two samples of a table."""
    middle = op["table"] + DType.INT16.size * (2**15 >> _SAMPLE_BITS)  # The sample at 0.

    def compute(x: Register) -> Register:
        pair = middle + ((x >> _SAMPLE_BITS) << 1)
        first, second = code.load(DType.INT16, pair), code.load(DType.INT16, pair, 2)
        rise = code.compute("sxth", second - first) * (x & 2**_SAMPLE_BITS - 1)
        return code.rounding_shift(rise, _SAMPLE_BITS, first)

    map_array(op, DType.INT16, compute, lanes=1)
