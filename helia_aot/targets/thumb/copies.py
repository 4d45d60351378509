"""Copies and fills. Armv6-M moves words only where it finds both ends aligned."""

from contextlib import AbstractContextManager, nullcontext

from helia_aot.air.enums import DType
from helia_aot.targets.thumb.code import HALFWORD, Code, Register
from helia_aot.targets.thumb.routine import Record, Values

_UNITS = DType.INT32, HALFWORD, DType.UINT8
_LANE_TYPES = {"b": DType.UINT8, "h": HALFWORD, "w": DType.INT32}


def _when_aligned(code: Code, size: int, addresses: Register) -> AbstractContextManager[None]:
    return nullcontext() if size == 1 else code.when(addresses & size - 1, "eq", 0)


def copy_run(source: Register, target: Register, size: Register, downwards: bool = False) -> None:
    """It keeps none of its arguments. Downwards, the target may overlap the source from above."""
    code = source.code

    def move(dtype: DType, count: int) -> None:
        nonlocal source, target
        with code.consume(size, count * dtype.size):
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
    source, target = op["input"], op["output"]
    with code.repeat(op["rows"]):
        copy_run(code.copy(source), code.copy(target), op["bytes"], values["downwards"])
        source += op["input_step"]
        target += op["output_step"]


def copy_short_rows(code: Code, op: Record, values: Values) -> None:
    """The widest unit that suits every row is chosen once. A row may overlap its copy."""
    source, target, size = op["input"], op["output"], op["bytes"]
    source_step, target_step, done = op["input_step"], op["output_step"], code.label("done")
    rows = op["rows"]
    addresses = size if code.HAS_SIMD else size | source | target | source_step | target_step
    for dtype in _UNITS:
        with _when_aligned(code, dtype.size, addresses):
            with code.repeat(rows):
                _copy_short_row(dtype, source, target, size)
                source += source_step
                target += target_step
            code.jump(done)
    code.place(done)


def _copy_short_row(dtype: DType, source: Register, target: Register, size: Register) -> None:
    code = source.code
    upwards, done = code.label("upwards"), code.label("copied")
    code.jump_if(source - target, "lo", size, upwards)
    left = size - dtype.size
    with code.loop() as again:
        code.store(dtype, code.load(dtype, source, left), target, left)
        code.emit(f"subs +{left}, #{dtype.size}")
        code.jump(again, "hs")
    code.jump(done)
    code.place(upwards)
    at = code.copy(0)
    with code.loop() as again:
        code.store(dtype, code.load(dtype, source, at), target, at)
        at += dtype.size
        code.jump_if(at, "ne", size, again)
    code.place(done)


def copy_lanes(code: Code, op: Record, values: Values) -> None:
    dtype, source, target = _LANE_TYPES[values["suffix"]], op["input"], op["output"]
    source_step, target_step, left = op["input_step"], op["output_step"], op["rows"]
    for count in 4, 1:
        with code.consume(left, count):
            for _ in range(count):
                code.store(dtype, code.load(dtype, source), target)
                source += source_step
                target += target_step


def fill_rows(code: Code, op: Record, values: Values) -> None:
    pattern, row = code.word(op["input"]), op["output"]
    with code.repeat(op["rows"]):
        target, left, rest = code.copy(row), op["bytes"], code.copy(pattern)
        with nullcontext() if code.HAS_SIMD else _when_aligned(code, 4, target):
            for count in 4, 1:
                with code.consume(left, 4 * count):
                    code.store_next(DType.INT32, [rest] * count, target)
        with code.consume(left, 1):
            code.store_next(DType.UINT8, [rest], target)
            code.operate("ror", rest, 8, into=rest)
        row += op["output_step"]


def gather_rows(code: Code, op: Record, values: Values) -> None:
    table, output = op["input"], op["output"]
    with code.repeat(op["tables"]):
        indices = op["indices"]
        with code.repeat(op["count"]):
            (wanted,), size = code.load_next(DType.INT32, indices, 1), op["bytes"]
            source = code.multiply_add(code.clamp(wanted, 0, op["last"]), size, table)
            copy_run(source, output, size)
        table += op["table_bytes"]


def splice(code: Code, op: Record, values: Values) -> None:
    with code.repeat(code.argument(1)):
        source, target = op["source"], op["target"]
        if values["has_rows"]:
            with code.repeat(op["rows"]):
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
    with code.repeat(op["rows"]):
        copy_run(code.copy(source), code.copy(target), op["bytes"])
        source += op["source.row_bytes"]
        target += op["target.row_bytes"]
