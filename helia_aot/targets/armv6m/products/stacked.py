"""Dense layers and sparse input: one byte for each weight, at under 4 cycles for a product.

A word holds the weights of four channels, each plus 128. It is multiplied as it is, and shifted by
one, two and three bytes. Each of those sums is one channel's, plus 256 times the next such sum, so
the channels come apart at the end. After a ReLU about half of the input is zero, and is skipped.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.targets.armv6m import costs
from helia_aot.targets.armv6m.code import OFFSETS, Armv6mCode
from helia_aot.targets.armv6m.products.estimated import EstimatedProduct, EstimatedWriter
from helia_aot.targets.portable.costs import Effort
from helia_aot.targets.portable.products.descriptors import JOB
from helia_aot.targets.portable.products.product import as_words
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.products.steps import Sums
from helia_aot.targets.thumb.routine import Record, Values

_CENTRE = 128
_STACK = 4  # Channels in a word.
_BYTE_REACH = OFFSETS - 1
_LOW_SUMS = 2  # The others are in high registers.
_BIASES_AT_ONCE = 3  # More would spill.


class Stacked(EstimatedProduct):
    ROUTINE = KernelHelper("stacked_products", descriptor=JOB)
    STEP_VALUES = 1
    WIDTHS = (2 * _STACK,)
    MOST_WRITTEN_STEPS = 12
    CYCLES, CODE_BYTES = costs.STACKED_CYCLES, costs.STACKED_CODE

    @property
    def _skips_zeros(self) -> bool:
        return self.filters.input_zero_point == -_CENTRE

    @property
    def cycles(self) -> Effort:
        is_sparse = self._skips_zeros and self.filters.sparse_input
        return costs.STACKED_CYCLES_SKIPPING if is_sparse else self.CYCLES

    @property
    def values(self) -> dict[str, Any]:
        return super().values | {"skips_zeros": self._skips_zeros}

    def block(self, rows: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        biases = biases - _CENTRE * rows.sum(axis=1) * self._skips_zeros
        for channel in reversed(range(len(rows) - 1)):
            biases[channel] += (biases[channel + 1] << 8) * bool((channel + 1) % _STACK)
        weights = np.pad(rows + _CENTRE, ((0, -len(rows) % _STACK), (0, 0)))
        return biases, as_words(weights.T, "u1")


class StackedWriter(EstimatedWriter):
    """int8 products with four channels' weights in a word. High registers hold most sums."""

    TEMPLATE = Stacked.ROUTINE.key
    WINDOW_STEP = Stacked.STEP_VALUES

    def __init__(self, code: Armv6mCode, job: Record, values: Values) -> None:
        super().__init__(code, job, values)
        self._high = code.take_spares(max(0, min(self.tile.channels, self.tile.width) - _LOW_SUMS))

    @property
    def step_bytes(self) -> int:
        return self.width + -self.width % _STACK

    def start(self, pixels: int) -> Sums:
        code, high, low = self.code, self._high[: self.width], []
        cursor = self.biases()
        for first in range(0, self.width, _BIASES_AT_ONCE):
            biases = self.load_multiple(cursor, 4 * first, min(_BIASES_AT_ONCE, self.width - first))
            for channel, bias in enumerate(biases, first):
                if channel < len(high):
                    code.emit(f"mov {high[channel]}, {bias}")
                else:
                    low.append(bias)
        self._inputs = code.copy(0)  # Their sum, which takes the 128s out of the weights.
        return [[*(Register(code, name) for name in high), *low]]

    def step(self, sums: Sums, windows: list[int], weights: int) -> None:
        code, skip = self.code, self.code.label("zero")
        self.weights.displacement(weights, self.WORD_REACH - _STACK)  # It must not move in a skip.
        at = self.windows.displacement(windows[0], _BYTE_REACH)
        value = code.compute("ldrb", f"[{self.windows.register}, #{at}]")
        if self.values["skips_zeros"]:
            code.emit(f"subs +{value}, #{_CENTRE}")
            code.jump(skip, "eq")
        code.emit(f"{'u' if self.values['skips_zeros'] else 's'}xtb +{value}, {value}")
        self._inputs += value
        for first in range(0, self.width, _STACK):
            word = self.weights.word(weights + first)
            for byte, total in reversed([*enumerate(sums[0][first : first + _STACK])]):
                part = word.unsigned_shift(8 * byte) if byte else word
                mark = "" if total.name in self._high else "+"
                code.emit(f"muls +{part}, {value}; add {mark}{total}, {part}")
        code.place(skip)

    def settle(self, sums: Sums) -> Sums:
        """A pool compares the sums, so they must come apart now. Otherwise that can wait."""
        return [[*self._apart(sums[0])]] if self.tile.pooled else sums

    def results(self, sums: Sums) -> Iterator[tuple[int, int, Register]]:
        return self.requantized(sums[0] if self.tile.pooled else self._apart(sums[0]))

    def _apart(self, stacks: list[Register]) -> Iterator[Register]:
        # Copies, so that those in low registers can wait on the stack.
        totals = [each if each.name in self._high else self.code.copy(each) for each in stacks]
        excess = self._inputs << 7  # Times _CENTRE.
        for channel, total in enumerate(totals):
            value = self._fetch(total) - excess
            if (channel + 1) % _STACK and channel + 1 < len(totals):
                value -= self._fetch(totals[channel + 1]) << 8
            yield value

    def _fetch(self, total: Register) -> Register:
        return self.code.compute("mov", total)
