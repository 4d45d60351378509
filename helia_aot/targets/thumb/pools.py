"""Pools and reductions, as in pool.c.j2, on several channels at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.aot.operators.reduction.windows import Fold
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import EACH_BYTE, Code, Register
from helia_aot.targets.thumb.rescaling import two_way_rescaler
from helia_aot.targets.thumb.routine import Record, Values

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

    def start_with(self, pixel: Register) -> list[Any]:
        totals = self.start()
        self.take(totals, pixel)
        return totals

    @abstractmethod
    def take(self, totals: list[Any], pixel: Register) -> None: ...

    @abstractmethod
    def finish(self, totals: list[Any], strip: Record, output: Register) -> None:
        """Stores the results, and leaves `output` after them."""


class _Extreme(Folder):
    """It starts from one end of the activation's range, so only the other needs a clamp."""

    UNIT_CHANNELS = 1  # In each register.

    @property
    def _unit(self) -> DType:
        return self.dtype if self.UNIT_CHANNELS == 1 else DType.INT32

    def _bound(self, end: str) -> Register:
        return self.op[end]

    def _keep(self, total: Register, value: Register, larger: bool) -> None:
        self.code.set_if(total, "lt" if larger else "gt", value)

    def _loads(self, pixel: Register) -> Iterator[Register]:
        """Loads a pixel's values. With the DSP extension it is faster to load all of them first."""
        offsets = range(0, self.channels * self.dtype.size, self._unit.size)
        values = (self.code.load(self._unit, pixel, offset) for offset in offsets)
        return iter([*values]) if self.code.HAS_SIMD else values

    def start(self) -> list[Register]:
        first = self._bound("low" if self.seeks_largest else "high")
        return [self.code.copy(first) for _ in range(self.channels // self.UNIT_CHANNELS)]

    def start_with(self, pixel: Register) -> list[Register]:
        return super().start_with(pixel) if self.values["clamps"] else [*self._loads(pixel)]

    def take(self, totals: list[Register], pixel: Register) -> None:
        for total, value in zip(totals, self._loads(pixel), strict=True):
            self._keep(total, value, self.seeks_largest)

    def finish(self, totals: list[Register], strip: Record, output: Register) -> None:
        for total in totals if self.values["clamps"] else ():
            self._keep(total, self._bound("high"), larger=False)
        self.code.store_next(self._unit, totals, output)


class _PackedExtreme(_Extreme):
    UNIT_CHANNELS = 4

    def _bound(self, end: str) -> Register:
        return (self.op[end] & 0xFF) * EACH_BYTE

    def _keep(self, total: Register, value: Register, larger: bool) -> None:
        code, is_signed = self.code, self.dtype is DType.INT8
        a, b = (total, value) if larger else (value, total)  # `total` stays where a >= b.
        if code.HAS_SIMD:
            code.compute("ssub8" if is_signed else "usub8", a, b)
            code.emit(f"sel ={total}, {total}, {value}")
            return
        # Where the top bits differ, they decide. Elsewhere the borrow from the other seven does.
        tops, differing = code.held(0x80 * EACH_BYTE), a ^ b
        by_rest = code.operate("bic", (a | tops) - code.operate("bic", b, tops), differing)
        stays = (by_rest | (differing & (b if is_signed else a))) & tops
        total.set((((stays << 1) - stays.unsigned_shift(7)) & differing) ^ value)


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
    """Averages bytes in equal windows. A reciprocal that is just too large rounds ties outwards."""

    def finish(self, totals: list[Register], strip: Record, output: Register) -> None:
        code, op = self.code, self.op
        reciprocal = 2**_RECIPROCAL_BITS // math.prod(self.values["unrolled"]) + 1
        for total in totals:
            result = code.rounding_shift(total * reciprocal, _RECIPROCAL_BITS)
            if self.values["clamps"]:
                result = code.clamp(result, op["low"], op["high"])
            code.store_next(self.dtype, [result], output)


def pool(code: Code, op: Record, values: Values) -> None:
    """The largest, the smallest or the scaled sum of each window of integers."""
    dtype = _INTEGERS.get(values["suffix"])
    if not dtype or not (values["rescales"] or values["fold"] in (Fold.MAX, Fold.MIN)):
        raise Declined
    widths: list[tuple[type[Folder], int]] = [(_Extreme, 4), (_Extreme, 1)]
    if values["rescales"]:
        kind = _Sum if values["loops_over_taps"] or dtype.size > 1 else _SmallAverage
        widths = [(kind, 8 if code.HAS_SIMD else 4), (kind, 1)]
    elif dtype.size == 1:
        packed = [(_PackedExtreme, 16), (_PackedExtreme, 4)]
        widths = [*packed, (_Extreme, 1)] if code.HAS_SIMD else [(_PackedExtreme, 8), *widths]
    fold_windows(op, values, [kind(op, values, dtype, width) for kind, width in widths])


def fold_windows(op: Record, values: Values, folders: list[Folder]) -> None:
    """Each folder takes as many of a pixel's channels as it can, so the last takes one."""
    code, output, row, rows_done = op.code, op["output"], op["input"], op.code.copy(0)
    strip = Record(code, op["strips"], values["structs"]["pool_strip"])
    pixel_bytes, line_bytes = op["pixel_bytes"], op["line_bytes"]

    def fold(folder: Folder, first: Register) -> list[Any]:
        line = code.copy(first)
        if values["loops_over_taps"]:
            totals = folder.start()
            with code.repeat(strip["taps_y"], "tap_row"):
                pixel = code.copy(line)
                with code.repeat(strip["taps_x"], "tap"):
                    folder.take(totals, pixel)
                    pixel += pixel_bytes
                line += line_bytes
            return totals
        totals, pixel = folder.start_with(line), line
        for _, column in [*np.ndindex(values["unrolled"])][1:]:
            line = line if column else line + line_bytes
            pixel = pixel + pixel_bytes if column else line
            folder.take(totals, pixel)
        return totals

    with code.loop("strip") as again:
        window = row + strip["offset"]
        with code.repeat(strip["columns"], "column"):
            first, left = code.copy(window), op["channels"]
            for folder in folders:
                # Armv6-M loads words only if every pixel starts on one.
                needs_words = isinstance(folder, _PackedExtreme) and not code.HAS_SIMD
                aligned = code.when(pixel_bytes & 3, "eq", 0) if needs_words else nullcontext()
                with aligned, code.consume(left, folder.channels, "channel"):
                    folder.finish(fold(folder, first), strip, output)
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
