"""What the kernels share: two weights in a halfword, and the way from sums to results.

A halfword that holds 256 b + a serves as it is loaded, and SXTB16 then leaves a alone. That is one
instruction less than widening both weights. But b's sum comes out 256 times too large, so a layer
keeps plain bytes if that could overflow, or if a weight of -128 would not fit.
"""

from abc import abstractmethod
from functools import cache, cached_property
from typing import Any

import numpy as np

from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.targets.dsp.requantize import requantize, scaling
from helia_aot.targets.portable.products.product import Product
from helia_aot.targets.portable.scaling import MOST_GAIN, Method, Scaling
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.products.steps import Sums
from helia_aot.targets.thumb.products.writer import ProductWriter

GAIN = MOST_GAIN
DATA_REGISTERS = 12  # All but the pointers to the windows and to the weights.


class HalfwordProduct(Product):
    @abstractmethod
    def gains(self) -> np.ndarray:
        """The shift by which each channel's sum is too large, if weights share halfwords."""

    @cached_property
    def reach(self) -> np.ndarray:
        filters = self.filters
        return filters.requantization.reach if filters.requantization else filters.reach

    @cached_property
    def shares_halfwords(self) -> bool:
        return bool((self.reach << self.gains() < 2**31).all() and (self.filters.rows > -128).all())

    @property
    def values(self) -> dict[str, Any]:
        return {"shared": self.shares_halfwords}

    def finish(self, requantization: Requantization) -> Scaling:
        gains = self.gains()[: len(requantization.shifts)] * self.shares_halfwords
        return scaling(requantization, gains)


class HalfwordWriter(ProductWriter):
    @abstractmethod
    def gain(self, channel: int) -> int: ...

    @property
    def scaling_bytes(self) -> int:
        return 4 * self.form.words

    def start(self, pixels: int) -> Sums:
        """The pixels share registers until the first step."""
        cursor = self.biases()
        biases = [cursor.word(4 * channel) for channel in range(self.width)]
        return [[*biases] for _ in range(pixels)]

    def accumulate(
        self, sums: Sums, channel: int, values: list[Register], weights: Register
    ) -> None:
        for pixel, value in enumerate(values):
            addend = sums[pixel][channel]
            if pixel < len(sums) - 1 and addend is sums[-1][channel]:
                sums[pixel][channel] = self.code.compute("smlad", value, weights, addend)
            else:
                self.code.emit(f"smlad ={addend}, {value}, {weights}, {addend}")

    def results(self, sums: Sums) -> list[tuple[int, int, Register]]:
        """Loads that follow one another are faster, so it takes as many constants as fit."""
        code, form, channels = self.code, self.form, range(self.width)
        if not form:
            return [
                (0, c, sums[0][c] >> self.gain(c) if self.gain(c) else sums[0][c]) for c in channels
            ]
        cursor, start = self.scaling()
        busy = (
            len(sums) * self.width + (cursor is not self.weights) + (form.method is not Method.LINE)
        )
        together = self.width if self.is_uniform else max(1, (DATA_REGISTERS - busy) // form.words)

        @cache
        def constants(channel: int) -> list[Register]:
            first = start + channel * self.scaling_bytes
            return [cursor.word(first + 4 * word) for word in range(form.words)]

        found = []
        for first in channels[::together]:
            loaded = {
                c: constants(0 if self.is_uniform else c) for c in channels[first:][:together]
            }
            found += [
                (pixel, channel, requantize(code, form, each[channel], own, self.gain(channel)))
                for channel, own in loaded.items()
                for pixel, each in enumerate(sums)
            ]
        return found
