"""Convolutions: two products in each multiply, at 21 cycles for 8, on weights of two bytes.

The top half of (x0 + 65536 x1)(w1 + 65536 w0) is x0 w0 + x1 w1, less a borrow from the low half.
The shift leaves that borrow in the carry flag, and the addition takes it back for nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.aot.operators import KernelHelper
from helia_aot.targets.armv6m import costs
from helia_aot.targets.armv6m.products.estimated import EstimatedProduct, EstimatedWriter
from helia_aot.targets.portable.products.descriptors import JOB
from helia_aot.targets.portable.products.geometry import Unit
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.products.gather import GATHER_PAIRS, GatherWriter
from helia_aot.targets.thumb.products.steps import Cursor, Sums

_MOST_LOOSE_BYTES = 48  # The code for each is spelt out.
_EVEN_BYTES, _SIGNS = 0x00FF00FF, 0x00800080


class Dotted(EstimatedProduct):
    ROUTINE = KernelHelper("dotted_products", descriptor=JOB)
    GATHER = GATHER_PAIRS
    VALUE_BYTES = WEIGHT_BYTES = STEP_VALUES = 2
    WIDTHS = (4,)
    MOST_WRITTEN_STEPS = 28
    CYCLES, CODE_BYTES = costs.DOTTED_CYCLES, costs.DOTTED_CODE
    GATHERING = costs.DOTTED_GATHERING

    @property
    def is_exact(self) -> bool:
        """Two products of -128 by -128 would overflow the top half."""
        return bool(((self.filters.rows == -128).sum(axis=1) < 2).all())

    def units(self, offsets: np.ndarray, step: int, aligned: bool) -> Iterator[Unit]:
        unit = Unit.covering(offsets, step, 2, by_words=False)
        unit = replace(unit, by_words=aligned and unit.has_aligned_runs)
        yield unit.in_pairs() if len(unit.loose_bytes) > _MOST_LOOSE_BYTES else unit

    def block(self, rows: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return biases, ((rows[:, ::2] << 16) + rows[:, 1::2]).T


class DottedWriter(EstimatedWriter):
    """int8 products of one pixel and four channels at a time, two in each multiply."""

    TEMPLATE = Dotted.ROUTINE.key
    WINDOW_STEP = Dotted.STEP_VALUES * Dotted.VALUE_BYTES

    @property
    def step_bytes(self) -> int:
        return 4 * self.width

    def start(self, pixels: int) -> Sums:
        return [self.load_multiple(self.biases(), 0, self.width)]

    def step(self, sums: Sums, windows: list[int], weights: int) -> None:
        code = self.code
        values = self.windows.word(windows[0])
        for first in range(0, self.width, 2):
            totals = sums[0][first : first + 2]
            words = self.load_multiple(self.weights, weights + 4 * first, len(totals))
            for total, word in zip(totals, words, strict=True):
                code.emit(
                    f"muls +{word}, {values}; asrs {word}, {word}, #16; adcs +{total}, {word}"
                )

    def results(self, sums: Sums) -> list[tuple[int, int, Register]]:
        return [*self.requantized(sums[0])]


class Armv6mGatherWriter(GatherWriter):
    """Widens units of int8 input into a strip, with the sum x0 + 65536 x1 in each word."""

    TEMPLATE = GATHER_PAIRS.key
    WORD_REACH = EstimatedWriter.WORD_REACH

    def append_words(self, source: Cursor, offsets: Sequence[int]) -> None:
        code = self.code
        for word in map(source.word, offsets):
            odd = word.unsigned_shift(8)
            for half in word, odd:
                mask, signs = code.held(_EVEN_BYTES), code.held(_SIGNS)
                code.emit(f"ands +{half}, {mask}; eors {half}, {signs}; subs {half}, {signs}")
            code.store_next(DType.INT32, [word, odd], self.strip)

    def append_bytes(self, source: Cursor, offsets: Sequence[int], room: int) -> None:
        for first in range(0, len(offsets), 2):
            low, *high = map(source.byte, offsets[first : first + 2])
            self.code.store_next(DType.INT32, [low + (high[0] << 16) if high else low], self.strip)
