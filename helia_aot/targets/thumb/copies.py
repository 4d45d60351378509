"""Copies and fills. Armv6-M moves words only where it finds both ends aligned."""

from contextlib import AbstractContextManager, nullcontext

from helia_aot.air.enums import DType
from helia_aot.targets.thumb.code import HALFWORD, Code, Register, Value
from helia_aot.targets.thumb.routine import Record, Values

_UNITS = DType.INT32, HALFWORD, DType.UINT8
# The unit and the number of them at each end of a short row, by whether words may be unaligned.
_SHORT_ROWS = {
    True: ((DType.INT32, 1), (DType.INT32, 2), (HALFWORD, 1)),
    False: ((DType.INT32, 1), (DType.INT32, 2), (HALFWORD, 1), (HALFWORD, 2), (DType.UINT8, 2)),
}
_LANE_TYPES = {"b": DType.UINT8, "h": HALFWORD, "w": DType.INT32}


def _when_aligned(
    code: Code, size: int, addresses: Register | None
) -> AbstractContextManager[None]:
    return code.when(addresses & size - 1, "eq", 0) if addresses and size > 1 else nullcontext()


def copy_run(source: Register, target: Register, size: Register, downwards: bool = False) -> None:
    """It keeps none of its arguments. Downwards, the target may overlap the source from above."""
    code = source.code

    def move(dtype: DType, count: int) -> None:
        nonlocal source, target
        with code.consume(size, count * dtype.size, "copy"):
            if not downwards:
                code.store_next(dtype, code.load_next(dtype, source, count), target)
                return
            source -= count * dtype.size
            target -= count * dtype.size
            values = [code.load(dtype, source, index * dtype.size) for index in range(count)]
            for index, value in enumerate(values):
                code.store(dtype, value, target, index * dtype.size)

    if downwards:
        source += size
        target += size
    if code.HAS_SIMD:
        move(DType.INT32, 4)
        move(DType.INT32, 1)
    else:
        for dtype in _UNITS:
            with _when_aligned(code, dtype.size, source | target):
                move(dtype, 4)
    move(DType.UINT8, 1)


def copy_bytes(code: Code, op: Record, values: Values) -> None:
    copy_run(op["input"], op["output"], op["bytes"])


def copy_rows(code: Code, op: Record, values: Values) -> None:
    _copy_each_row(op, values["downwards"])


def _copy_each_row(op: Record, downwards: bool) -> None:
    code, source, target = op.code, op["input"], op["output"]
    with code.repeat(op["rows"], "row"):
        copy_run(code.copy(source), code.copy(target), op["bytes"], downwards)
        source += op["input_step"]
        target += op["output_step"]


def _short_rows(op: Record, done: str, pattern: Register | None = None) -> None:
    """If rows have few units, moves their first and last ones with no loop, and goes to `done`.

    Those may overlap. All are read before any is written, so a row may also overlap its copy.
    """
    code, size, target, target_step = op.code, op["bytes"], op["output"], op["output_step"]
    source, source_step = (target, target_step) if pattern else (op["input"], op["input_step"])
    addresses = None if code.HAS_SIMD else size | source | target | source_step | target_step
    for dtype, count in _SHORT_ROWS[code.HAS_SIMD]:
        half = count * dtype.size
        with code.when(size - half, "ls", half), _when_aligned(code, dtype.size, addresses):
            offsets: list[Value] = [*range(0, half, dtype.size)]
            offsets += [size - (half - offset) for offset in range(0, half, dtype.size)]
            with code.repeat(op["rows"], "row"):
                units = [pattern or code.load(dtype, source, offset) for offset in offsets]
                for unit, offset in zip(units, offsets, strict=True):
                    code.store(dtype, unit, target, offset)
                target += target_step
                source += 0 if pattern else source_step
            code.jump(done)


def copy_short_rows(code: Code, op: Record, values: Values) -> None:
    """Where rows overlap their copies, all of those lie on the same side of their sources."""
    done = code.label("done")
    if len(values["offsets"]) == 1:
        _short_rows(op, done)
    with code.when(op["output"], "hi", op["input"]):
        _copy_each_row(op, downwards=True)
        code.jump(done)
    _copy_each_row(op, downwards=False)
    code.place(done)


def copy_lanes(code: Code, op: Record, values: Values) -> None:
    dtype, source, target = _LANE_TYPES[values["suffix"]], op["input"], op["output"]
    source_step, target_step, left = op["input_step"], op["output_step"], op["rows"]
    for count in 4, 1:
        with code.consume(left, count, "lane"):
            for _ in range(count):
                code.store(dtype, code.load(dtype, source), target)
                source += source_step
                target += target_step


def fill_rows(code: Code, op: Record, values: Values) -> None:
    pattern, done = code.word(op["input"]), code.label("done")
    if values["short"]:
        _short_rows(op, done, pattern)
    row = op["output"]
    with code.repeat(op["rows"], "row"):
        target, left, rest = code.copy(row), op["bytes"], code.copy(pattern)
        with _when_aligned(code, 4, None if code.HAS_SIMD else target):
            for count in 4, 1:
                with code.consume(left, 4 * count, "word"):
                    code.store_next(DType.INT32, [rest] * count, target)
        with code.consume(left, 1, "byte"):
            code.store_next(DType.UINT8, [rest], target)
            code.operate("ror", rest, 8, into=rest)
        row += op["output_step"]
    code.place(done)


def gather_rows(code: Code, op: Record, values: Values) -> None:
    table, output = op["input"], op["output"]
    with code.repeat(op["tables"], "table"):
        indices = op["indices"]
        with code.repeat(op["count"], "index"):
            (wanted,), size = code.load_next(DType.INT32, indices, 1), op["bytes"]
            source = code.multiply_add(code.clamp(wanted, 0, op["last"]), size, table)
            copy_run(source, output, size)
        table += op["table_bytes"]


def splice(code: Code, op: Record, values: Values) -> None:
    with code.repeat(code.argument(1), "splice"):
        source, target = op["source"], op["target"]
        if values["has_rows"]:
            with code.repeat(op["rows"], "row"):
                copy_run(code.copy(source), code.copy(target), op["bytes"])
                source += op["source_pitch"]
                target += op["target_pitch"]
        else:
            copy_run(source, target, op["bytes"])
        op.advance()


def copy_step(code: Code, op: Record, values: Values) -> None:
    step = code.argument(1)
    source, target = (
        code.multiply_add(op[f"{end}.step_bytes"], step, op[f"{end}.data"])
        for end in ("source", "target")
    )
    with code.repeat(op["rows"], "row"):
        copy_run(code.copy(source), code.copy(target), op["bytes"])
        source += op["source.row_bytes"]
        target += op["target.row_bytes"]
