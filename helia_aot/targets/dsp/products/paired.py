"""Convolutions: two pixels by four channels, at 15 cycles for 16 products.

Each halfword holds the weights of two channels for one value of the window. The odd channel's sum
is what is left when the even channel's is taken from the sum of the halfwords.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.aot.operators import KernelHelper
from helia_aot.targets.dsp import costs
from helia_aot.targets.dsp.products.halfwords import GAIN, HalfwordProduct, HalfwordWriter
from helia_aot.targets.portable.costs import Effort
from helia_aot.targets.portable.products.descriptors import JOB
from helia_aot.targets.portable.products.geometry import Unit
from helia_aot.targets.portable.products.product import as_words
from helia_aot.targets.thumb.products.gather import GATHER_PAIRS, GatherWriter
from helia_aot.targets.thumb.products.steps import Cursor, Sums

_LOADS_AT_ONCE = 5


class Paired(HalfwordProduct):
    ROUTINE = KernelHelper("paired_products", descriptor=JOB)
    GATHER = GATHER_PAIRS
    VALUE_BYTES = 2
    STEP_VALUES = 2
    PIXELS = 2
    WIDTHS = (4,)
    MOST_WRITTEN_STEPS = 32
    CYCLES, CODE_BYTES = costs.PAIRED_CYCLES, costs.PAIRED_CODE
    GATHERING = costs.PAIRED_GATHERING

    @property
    def cycles(self) -> Effort:
        return self.CYCLES if self.shares_halfwords else costs.PAIRED_CYCLES_ON_BYTES

    def gains(self) -> np.ndarray:
        return GAIN * (np.arange(len(self.filters.rows)) % 2)

    def units(self, offsets: np.ndarray, step: int, aligned: bool) -> Iterator[Unit]:
        yield from {Unit.covering(offsets, step, n, by_words=True): 0 for n in (2, 1)}

    def block(self, rows: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        biases, pairs = biases.copy(), len(rows) // 2
        evens, odds = rows[::2].copy(), rows[1::2]
        if self.shares_halfwords:
            evens[:pairs] += odds << GAIN
            biases[1::2] = (biases[1::2] << GAIN) + biases[: 2 * pairs : 2]
        else:
            evens[:pairs] = (evens[:pairs] & 0xFF) + (odds << 8)
        by_step = evens.reshape(len(evens), -1, self.STEP_VALUES).swapaxes(0, 1)
        return biases, as_words(by_step, "<i2")


class PairedWriter(HalfwordWriter):
    """int8 products of two pixels and four channels at a time, and their requantising."""

    TEMPLATE = Paired.ROUTINE.key
    PIXELS = Paired.PIXELS
    WINDOW_STEP = Paired.STEP_VALUES * Paired.VALUE_BYTES

    @property
    def step_bytes(self) -> int:
        return 4 * ((self.width + 1) // 2)

    def gain(self, channel: int) -> int:
        return GAIN * (channel % 2) * self.values["shared"]

    def step(self, sums: Sums, windows: list[int], weights: int) -> None:
        code, shared = self.code, self.values["shared"]
        values = [self.windows.word(offset) for offset in windows]
        offsets = range(weights, weights + self.step_bytes, 4)
        words = (self.weights.word(offset) for offset in offsets)
        # Plain bytes take one more register to widen, so each word is loaded when it is needed.
        for even, word in zip(range(0, self.width, 2), [*words] if shared else words, strict=True):
            if even + 1 < self.width:
                odd = word if shared else code.compute("sxtb16", word, "ror #8")
                self.accumulate(sums, even + 1, values, odd)
                word = code.compute("sxtb16", word)
            self.accumulate(sums, even, values, word)

    def settle(self, sums: Sums) -> Sums:
        for pixel in sums if self.values["shared"] else ():
            for odd in range(1, self.width, 2):
                pixel[odd] -= pixel[odd - 1]
        return sums


class DspGatherWriter(GatherWriter):
    """Widens units of int8 input into a strip of halfwords."""

    TEMPLATE = GATHER_PAIRS.key
    WORD_REACH = PairedWriter.WORD_REACH

    def append_words(self, source: Cursor, offsets: Sequence[int]) -> None:
        code = self.code
        for first in range(0, len(offsets), _LOADS_AT_ONCE):
            for word in [*map(source.word, offsets[first : first + _LOADS_AT_ONCE])]:
                for turn in (), ("ror #8",):
                    code.store_next(DType.INT32, [code.compute("sxtb16", word, *turn)], self.strip)

    def append_bytes(self, source: Cursor, offsets: Sequence[int], room: int) -> None:
        for first in range(0, len(offsets), _LOADS_AT_ONCE):
            values = [*map(source.byte, offsets[first : first + _LOADS_AT_ONCE])]
            self.code.store_next(DType.INT16, values, self.strip)
        if room > len(offsets):
            self.strip += 2 * (room - len(offsets))
