"""Copies and fills. Armv6-M moves words only where both ends are aligned."""

from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from operator import or_

from helia_aot.air.enums import DType
from helia_aot.aot.operators import KernelHelper
from helia_aot.aot.operators.movement.moves import Move, rows_kernel
from helia_aot.targets.thumb.code import HALFWORD, Code, Register
from helia_aot.targets.thumb.routine import Record, Values

_UNITS = DType.INT32, HALFWORD, DType.UINT8
_AT_ONCE = 4  # Units in a round of a loop, and at most in a short row.


def row_kernel(move: Move, any_address: bool = False) -> KernelHelper | None:
    """A short row is a few units with no loop. The last may overlap the one before it."""
    unit = next(one for one in _UNITS if one.size <= (move.run if any_address else move.alignment))
    if not move.axes or move.run > _AT_ONCE * unit.size:
        return None
    offsets = (*range(0, move.run - unit.size, unit.size), move.run - unit.size)
    template = "fill_rows" if move.is_fill else "copy_short_rows"
    return rows_kernel(template, short=True, dtype=unit, offsets=offsets)


def _when_aligned(size: int, first: Register, *others: Register) -> AbstractContextManager[None]:
    if first.code.HAS_SIMD or size == 1:
        return nullcontext()
    return first.code.when(reduce(or_, others, first) & size - 1, "eq", 0)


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
    for dtype in _UNITS[:1] if code.HAS_SIMD else _UNITS:
        with _when_aligned(dtype.size, source, target):
            move(dtype, _AT_ONCE)
    if code.HAS_SIMD:
        move(DType.INT32, 1)
    move(DType.UINT8, 1)


def copy_bytes(code: Code, op: Record, values: Values) -> None:
    """Copies upwards, so the output may overlap the input from below."""
    copy_run(op["input"], op["output"], op["bytes"])


def _each_row(
    op: Record, source: Register, target: Register, steps: tuple[str, str], downwards: bool = False
) -> None:
    with op.code.repeat(op["rows"], "row"):
        copy_run(op.code.copy(source), op.code.copy(target), op["bytes"], downwards)
        source += op[steps[0]]
        target += op[steps[1]]


def copy_rows(code: Code, op: Record, values: Values) -> None:
    """Copies evenly spaced rows."""
    _each_row(op, op["input"], op["output"], ("input_step", "output_step"), values["downwards"])


def copy_short_rows(code: Code, op: Record, values: Values) -> None:
    """Copies evenly spaced rows. Each is read before it is written, so it may overlap its copy."""
    dtype, offsets, source, target = values["dtype"], values["offsets"], op["input"], op["output"]
    source_step, target_step = op["input_step"], op["output_step"]
    for rows in code.in_widths(op["rows"], (1 if offsets[1:] else _AT_ONCE, 1), "row"):
        for _ in range(rows):
            units = [code.load(dtype, source, offset) for offset in offsets]
            for unit, offset in zip(units, offsets, strict=True):
                code.store(dtype, unit, target, offset)
            source += source_step
            target += target_step


def fill_rows(code: Code, op: Record, values: Values) -> None:
    """Fills evenly spaced rows with a pattern of four bytes."""
    pattern, row = code.word(op["input"]), op["output"]
    step = op["output_step"] if values["short"] else None  # A long row needs the register.
    with code.repeat(op["rows"], "row"):
        if values["short"]:
            for offset in values["offsets"]:
                code.store(values["dtype"], pattern, row, offset)
        else:
            _fill_run(code.copy(row), op["bytes"], code.copy(pattern))
        row += step or op["output_step"]


def _fill_run(target: Register, size: Register, pattern: Register) -> None:
    code = target.code
    with _when_aligned(4, target):
        for width in code.in_widths(size, (4 * _AT_ONCE, 4), "word"):
            code.store_next(DType.INT32, [pattern] * (width // 4), target)
    with code.consume(size, 1, "byte"):
        code.store_next(DType.UINT8, [pattern], target)
        code.operate("ror", pattern, 8, into=pattern)


def gather_rows(code: Code, op: Record, values: Values) -> None:
    """Copies the row that each index names, from every table. An index out of range is clamped."""
    table, output = op["input"], op["output"]
    with code.repeat(op["tables"], "table"):
        indices = op["indices"]
        with code.repeat(op["count"], "index"):
            (wanted,), size = code.load_next(DType.INT32, indices, 1), op["bytes"]
            source = code.multiply_add(code.clamp(wanted, 0, op["last"]), size, table)
            copy_run(source, output, size)
        table += op["table_bytes"]


def splice(code: Code, op: Record, values: Values) -> None:
    """Makes each copy of an array in turn."""
    with code.repeat(code.argument(1), "splice"):
        source, target = op["source"], op["target"]
        if values["has_rows"]:
            _each_row(op, source, target, ("source_pitch", "target_pitch"))
        else:
            copy_run(source, target, op["bytes"])
        op.advance()


def copy_step(code: Code, op: Record, values: Values) -> None:
    """Copies one time step into a sequence or out of it, for each row of the batch."""
    step = code.argument(1)
    source, target = (
        code.multiply_add(op[f"{end}.step_bytes"], step, op[f"{end}.data"])
        for end in ("source", "target")
    )
    _each_row(op, source, target, ("source.row_bytes", "target.row_bytes"))
