"""Dense layers: one row that is read where it lies, at 6 cycles for 5 products.

A halfword of the input holds x0 and x1, and one of the weights holds 256 w0 + w1. With x0's low
seven bits flipped, the input's halfword is 256 x1 + 127 - x0. Then
(256 w0 + w1) x0 + w1 (256 x1 + 127 - x0) = 256 (w0 x0 + w1 x1) + 127 w1.
The bias takes the last term away. Where 256 times a sum could overflow, each round of the loop
drains all but its low byte into a total.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.targets.dsp import costs
from helia_aot.targets.dsp.products.halfwords import (
    DATA_REGISTERS,
    GAIN,
    HalfwordProduct,
    HalfwordWriter,
)
from helia_aot.targets.portable.costs import Effort
from helia_aot.targets.portable.products.descriptors import JOB
from helia_aot.targets.portable.products.product import as_words
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.products.steps import Sums

_FLIPPED = 0x7F


class Streamed(HalfwordProduct):
    ROUTINE = KernelHelper("streamed_products", descriptor=JOB)
    STEP_VALUES = 4
    WIDTHS = (4, 5, 6)
    MOST_WRITTEN_STEPS = 16
    CYCLES, CODE_BYTES = costs.STREAMED_CYCLES, costs.STREAMED_CODE

    @cached_property
    def _is_long(self) -> bool:
        """Whether 256 times a whole sum could overflow."""
        return bool((self.reach << GAIN >= 2**31).any())

    @property
    def cycles(self) -> Effort:
        if not self.shares_halfwords:
            return costs.STREAMED_CYCLES_ON_BYTES
        return costs.STREAMED_CYCLES_DRAINING if self._is_long else self.CYCLES

    @property
    def values(self) -> dict[str, Any]:
        return super().values | {"drains": self.shares_halfwords and self._is_long}

    def gains(self) -> np.ndarray:
        return np.full(len(self.filters.rows), 0 if self._is_long else GAIN)

    def block(self, rows: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_step = rows.reshape(len(rows), -1, self.STEP_VALUES).swapaxes(0, 1)
        if not self.shares_halfwords:
            return biases, as_words(by_step, "i1")
        excess = _FLIPPED * rows[:, 1::2].sum(axis=1)
        starts = biases - (excess >> GAIN) if self._is_long else (biases << GAIN) - excess
        return starts, as_words((by_step[..., ::2] << GAIN) + by_step[..., 1::2], "<i2")


class StreamedWriter(HalfwordWriter):
    """int8 products of a row that is read where it lies, a block of channels at a time."""

    TEMPLATE = Streamed.ROUTINE.key
    WINDOW_STEP = Streamed.STEP_VALUES

    @property
    def step_bytes(self) -> int:
        return 4 * self.width

    def gain(self, channel: int) -> int:
        return GAIN if self.values["shared"] and not self.values["drains"] else 0

    def start(self, pixels: int) -> Sums:
        (biases,) = super().start(pixels)
        if not self.values["drains"]:
            return [biases]
        self._totals = [*map(self.code.copy, biases)]  # These wait on the stack.
        return [[self.code.copy(0) for _ in biases]]

    def end_round(self, sums: Sums) -> None:
        if self.values["drains"]:
            for total, part in zip(self._totals, sums[0], strict=True):
                self.code.emit(f"add +{total}, {total}, {part}, asr #{GAIN}")
                self.code.emit(f"uxtb +{part}, {part}")

    def settle(self, sums: Sums) -> Sums:
        if not self.values["drains"]:
            return sums
        parts = zip(self._totals, sums[0], strict=True)
        return [[self.code.compute("add", total, part, f"asr #{GAIN}") for total, part in parts]]

    def step(self, sums: Sums, windows: list[int], weights: int) -> None:
        channels, word = range(self.width), self.windows.word(windows[0])
        # The input takes two registers, and plain bytes take one more to widen.
        together = DATA_REGISTERS - self.width - (2 if self.values["shared"] else 3)
        for first in channels[::together]:
            loaded = {c: self.weights.word(weights + 4 * c) for c in channels[first:][:together]}
            if not first:  # After the loads, so as not to come between them.
                values = self._input_halves(word)
            for channel, both in loaded.items():
                for value, factors in zip(values, self._weight_halves(both), strict=True):
                    self.accumulate(sums, channel, [value], factors)

    def _input_halves(self, word: Register) -> list[Register]:
        if not self.values["shared"]:
            return [*self._weight_halves(word)]
        flips = f"#{_FLIPPED * 0x10001:#x}"
        return [self.code.compute("sxtb16", word), self.code.compute("eor", word, flips)]

    def _weight_halves(self, word: Register) -> Iterator[Register]:
        if self.values["shared"]:
            yield word
        yield self.code.compute("sxtb16", word)
        if not self.values["shared"]:
            yield self.code.compute("sxtb16", word, "ror #8")
