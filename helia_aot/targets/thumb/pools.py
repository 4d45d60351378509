"""Pools and reductions, as in pool.c.j2, on several channels at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from helia_aot.air.enums import DType
from helia_aot.aot.operators.reduction.windows import Fold
from helia_aot.targets.thumb.code import EACH_BYTE, Code, Register
from helia_aot.targets.thumb.rescaling import two_way_rescaler
from helia_aot.targets.thumb.routine import LeftToC, Record, Values

_INTEGERS = {"u8": DType.UINT8, "s8": DType.INT8, "s16": DType.INT16}
_RECIPROCAL_BITS = 20


class Folder(ABC):
    """Folds the values of `channels` neighbouring channels."""

    def __init__(self, op: Record, values: Values, dtype: DType, channels: int) -> None:
        self.code, self.op, self.values = op.code, op, values
        self.dtype, self.channels = dtype, channels
        self.seeks_largest = values["fold"] is Fold.MAX

    @abstractmethod
    def start(self) -> list[Any]: ...

    @abstractmethod
    def take(self, totals: list[Any], pixel: Register) -> None: ...

    @abstractmethod
    def finish(self, totals: list[Any], strip: Record, output: Register) -> None:
        """Stores the results, and leaves `output` after them."""


class _Extreme(Folder):
    """It starts from one end of the activation's range, so only the other needs a clamp."""

    def start(self) -> list[Register]:
        first = self.op["low" if self.seeks_largest else "high"]
        return [self.code.copy(first) for _ in range(self.channels)]

    def take(self, totals: list[Register], pixel: Register) -> None:
        for index, total in enumerate(totals):
            value = self.code.load(self.dtype, pixel, index * self.dtype.size)
            self.code.set_if(total, "lt" if self.seeks_largest else "gt", value)

    def finish(self, totals: list[Register], strip: Record, output: Register) -> None:
        for total in totals if self.values["clamps"] else ():
            self.code.set_if(total, "gt", self.op["high"])
        self.code.store_next(self.dtype, totals, output)


class _PackedExtreme(Folder):
    """Four bytes in each register."""

    def _splat(self, bound: str) -> Register:
        return (self.op[bound] & 0xFF) * EACH_BYTE

    def _keep(self, total: Register, value: Register, larger: bool) -> None:
        subtract = "ssub8" if self.dtype is DType.INT8 else "usub8"
        self.code.compute(subtract, *((total, value) if larger else (value, total)))
        self.code.emit(f"sel ={total}, {total}, {value}")

    def start(self) -> list[Register]:
        first = self._splat("low" if self.seeks_largest else "high")
        return [self.code.copy(first) for _ in range(self.channels // 4)]

    def take(self, totals: list[Register], pixel: Register) -> None:
        words = [self.code.word(pixel, 4 * index) for index in range(len(totals))]
        for total, word in zip(totals, words, strict=True):
            self._keep(total, word, self.seeks_largest)

    def finish(self, totals: list[Register], strip: Record, output: Register) -> None:
        for total in totals if self.values["clamps"] else ():
            self._keep(total, self._splat("high"), larger=False)
        self.code.store_next(DType.INT32, totals, output)


class _Sum(Folder):
    def start(self) -> list[Register]:
        bias = self.op["bias"]
        return [self.code.copy(bias) for _ in range(self.channels)]

    def take(self, totals: list[Register], pixel: Register) -> None:
        code, size = self.code, self.dtype.size
        if not code.HAS_SIMD or self.channels * size % 4:
            for index, total in enumerate(totals):
                total += code.load(self.dtype, pixel, index * size)
            return
        words = [code.word(pixel, offset) for offset in range(0, self.channels * size, 4)]
        for index, total in enumerate(totals):
            word, byte = divmod(index * size, 4)
            add = f"sxta{code.width(self.dtype)}"
            code.emit(f"{add} ={total}, {total}, {words[word]}, ror #{8 * byte}")

    def finish(self, totals: list[Register], strip: Record, output: Register) -> None:
        code, op = self.code, self.op
        rescale = two_way_rescaler(strip["multiplier"], op["left_shift"], strip["right_shift"])
        low, high = (op["low"], op["high"]) if self.values["clamps"] else self.dtype.limits
        zero_point = op["zero_point"]
        for total in totals:
            result = code.limit(rescale(total, zero_point), self.dtype, low, high)
            code.store_next(self.dtype, [result], output)


class _SmallAverage(_Sum):
    """Of bytes, in equal windows. A reciprocal that is just too large rounds ties outwards."""

    def finish(self, totals: list[Register], strip: Record, output: Register) -> None:
        code, op = self.code, self.op
        reciprocal = 2**_RECIPROCAL_BITS // math.prod(self.values["unrolled"]) + 1
        for total in totals:
            result = code.rounding_shift(total * reciprocal, _RECIPROCAL_BITS)
            if self.values["clamps"]:
                result = code.clamp(result, op["low"], op["high"])
            code.store_next(self.dtype, [result], output)


def integer_pool(code: Code, op: Record, values: Values) -> None:
    dtype = _INTEGERS.get(values["suffix"])
    if not dtype or not (values["rescales"] or values["fold"] in (Fold.MAX, Fold.MIN)):
        raise LeftToC
    widths: list[tuple[type[Folder], int]] = [(_Extreme, 4), (_Extreme, 1)]
    if values["rescales"]:
        kind = _Sum if values["loops_over_taps"] or dtype.size > 1 else _SmallAverage
        widths = [(kind, 8 if code.HAS_SIMD else 4), (kind, 1)]
    elif code.HAS_SIMD and dtype.size == 1:
        widths = [(_PackedExtreme, 16), (_PackedExtreme, 4), (_Extreme, 1)]
    fold_windows(op, values, [kind(op, values, dtype, width) for kind, width in widths])


def fold_windows(op: Record, values: Values, folders: list[Folder]) -> None:
    """Each folder takes as many of a pixel's channels as it can, so the last takes one."""
    code, output, row, rows_done = op.code, op["output"], op["input"], op.code.copy(0)
    strip = Record(code, op["strips"], values["structs"]["pool_strip"])
    pixel_bytes, line_bytes = op["pixel_bytes"], op["line_bytes"]

    def taps(axis: int) -> Iterator[None]:
        if not values["loops_over_taps"]:
            yield from [None] * values["unrolled"][axis]
            return
        with code.repeat(strip[("taps_y", "taps_x")[axis]]):
            yield

    with code.loop() as again:
        window = row + strip["offset"]
        with code.repeat(strip["columns"]):
            first, left = code.copy(window), op["channels"]
            for folder in folders:
                with code.consume(left, folder.channels):
                    totals, line = folder.start(), code.copy(first)
                    for _ in taps(0):
                        pixel = code.copy(line)
                        for _ in taps(1):
                            folder.take(totals, pixel)
                            pixel += pixel_bytes
                        line += line_bytes
                    folder.finish(totals, strip, output)
                    first += folder.channels * folder.dtype.size
            window += op["column_bytes"]
        rows = strip["rows"]
        strip.advance()
        with code.when(rows, "ne", 0):
            row += op["row_bytes"]
            rows_done += 1
            with code.when(rows_done, "eq", rows):
                rows_done.set(0)
            with code.when(rows_done, "ne", 0):
                strip.pointer -= op["strips_in_row"] * strip.descriptor.size
        code.jump_if(strip["columns"], "ne", 0, again)
